package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// savedFiles are those that one command has saved in a directory.
type savedFiles struct {
	dir   string
	paths map[string]bool
	// numbered has, for each name, the number up to which all are saved. Thousands of files may share a name.
	numbered map[string]int
	// fixed has the names that scripts read, and found has the files under them that an earlier run has saved.
	fixed, found map[string]bool
}

func newSavedFiles(dir string) *savedFiles {
	return &savedFiles{dir: dir, paths: map[string]bool{}, numbered: map[string]int{}, fixed: map[string]bool{}, found: map[string]bool{}}
}

// placeFor numbers the file's name until it replaces nothing, or an earlier run has saved it there.
func (s *savedFiles) placeFor(f api.File) (path string, present bool, err error) {
	name := api.FileName(cmp.Or(f.Name, f.Source))
	for n := s.numbered[name] + 1; ; n++ {
		if path = numberedPath(s.dir, name, n); s.paths[path] {
			if n == s.numbered[name]+1 {
				s.numbered[name] = n
			}
			continue
		}
		switch info, err := os.Lstat(path); {
		case errors.Is(err, fs.ErrNotExist):
			return path, false, nil
		case err != nil:
			return "", false, err
		case info.Mode().IsRegular() && info.Size() == *f.Size && digestOf(path) == string(f.SHA256):
			return path, true, nil
		case s.fixed[name] && !s.found[path]: // it came after checkDirectory
			return "", false, fmt.Errorf("%s %w", path, errAnotherTasks)
		}
	}
}

// publish moves a download to its place. It creates the place first, since a rename
// would replace what another command has saved there meanwhile.
func (s *savedFiles) publish(partial string, f api.File) (string, error) {
	for {
		path, present, err := s.placeFor(f)
		if present || err != nil {
			return path, err
		}
		place, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		return path, errors.Join(place.Close(), os.Rename(partial, path))
	}
}

// numberedPath is the place of the nth file that has this name: output.jsonl, output-2.jsonl, and so on.
func numberedPath(dir, name string, n int) string {
	if ending := filepath.Ext(name); n > 1 {
		name = fmt.Sprint(strings.TrimSuffix(name, ending), "-", n, ending)
	}
	return filepath.Join(dir, name)
}

var errAnotherTasks = errors.New("is not from these tasks, and would pass for theirs")

// checkDirectory fails if a file that these tasks did not make has one of the upstream's fixed names, such as
// output.jsonl. Scripts read those names, and the tasks may have no file to take one's place.
func (s *session) checkDirectory(ctx context.Context, saved *savedFiles, upstream string, tasks taskList) error {
	u, err := persist(ctx, s, func() (api.Upstream, error) { return s.client.Upstream(ctx, upstream) })
	if err != nil {
		return err
	}
	var taken []string
	for _, name := range u.FileNames {
		name = api.FileName(name)
		saved.fixed[name], taken = true, append(taken, takenPaths(saved.dir, name)...)
	}
	if len(taken) == 0 {
		return nil
	}
	own, err := s.keptDigests(ctx, tasks)
	if err != nil {
		return err
	}
	for _, path := range taken {
		if !own[digestOf(path)] {
			return fmt.Errorf("%s %w", path, errAnotherTasks)
		}
		saved.found[path] = true
	}
	return nil
}

// takenPaths returns what dir has under the name, with or without a number.
func takenPaths(dir, name string) (taken []string) {
	for n := 1; ; n++ {
		path := numberedPath(dir, name, n)
		if _, err := os.Lstat(path); err == nil {
			taken = append(taken, path)
		} else if n > 1 { // a script may have moved only the first away
			return taken
		}
	}
}

// keptDigests returns the digests of the files that the tasks have now, over all their attempts.
func (s *session) keptDigests(ctx context.Context, tasks taskList) (map[string]bool, error) {
	digests := map[string]bool{}
	return digests, tasks(func(t api.Task) error {
		attempts, err := s.attemptsAt(ctx, t.ID)
		if err != nil && !api.NotFound.Matches(err) { // the first attempts may be older than keep
			return err
		}
		for _, attempt := range attempts {
			for _, f := range attempt.Files {
				if f.State == task.FileKept {
					digests[string(f.SHA256)] = true
				}
			}
		}
		return nil
	})
}

// digestOf is empty for a file that cannot be read.
func digestOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return ""
	}
	return hex.EncodeToString(digest.Sum(nil))
}
