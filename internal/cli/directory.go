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
	"regexp"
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
	// claimed is set once a file under a fixed name keeps other commands out of the directory.
	claimed bool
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
		if err := errors.Join(place.Close(), s.claim(path)); err != nil {
			return "", errors.Join(err, os.Remove(path))
		}
		return path, os.Rename(partial, path)
	}
}

// claim fails if the place is not alone in the directory. Two commands can pass checkDirectory together and
// then share no name, as when one has only errors. Each looks once its place exists, so at least one sees the other.
func (s *savedFiles) claim(place string) error {
	if s.claimed || !s.isFixed(filepath.Base(place)) {
		return nil
	}
	unknown, err := s.unknownPaths()
	if err != nil {
		return err
	}
	for _, path := range unknown {
		if path != place {
			return fmt.Errorf("%s %w", path, errAnotherTasks)
		}
	}
	s.claimed = true
	return nil
}

// unknownPaths returns the files under a fixed name that this command has neither saved nor found to be its own.
func (s *savedFiles) unknownPaths() (unknown []string, err error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, badInput("%v", err)
	}
	for _, entry := range entries {
		if path := filepath.Join(s.dir, entry.Name()); s.isFixed(entry.Name()) && !s.paths[path] && !s.found[path] {
			unknown = append(unknown, path)
		}
	}
	return unknown, nil
}

// fileNumber is what numberedPath adds to a name. A longer number is a date that a script has added.
var fileNumber = regexp.MustCompile(`-\d{1,7}$`)

// isFixed reports whether the name is a fixed one, with or without a number.
func (s *savedFiles) isFixed(name string) bool {
	ending := filepath.Ext(name)
	return s.fixed[name] || s.fixed[fileNumber.ReplaceAllString(strings.TrimSuffix(name, ending), "")+ending]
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
	if err != nil || len(u.FileNames) == 0 {
		return err
	}
	for _, name := range u.FileNames {
		saved.fixed[api.FileName(name)] = true
	}
	unknown, err := saved.unknownPaths()
	if err != nil || len(unknown) == 0 {
		return err
	}
	own, err := s.keptDigests(ctx, tasks)
	if err != nil {
		return err
	}
	for _, path := range unknown {
		if !own[digestOf(path)] {
			return fmt.Errorf("%s %w", path, errAnotherTasks)
		}
		saved.found[path] = true
	}
	return nil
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
