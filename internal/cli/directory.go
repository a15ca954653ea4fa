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
)

// savedFiles are those that one command has saved in a directory.
type savedFiles struct {
	dir   string
	paths map[string]bool
	// numbered has, for each name, the number up to which all are saved. Thousands of files may share a name.
	numbered map[string]int
}

func newSavedFiles(dir string) *savedFiles {
	return &savedFiles{dir: dir, paths: map[string]bool{}, numbered: map[string]int{}}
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
		}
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
func (s *session) checkDirectory(ctx context.Context, dir, upstream string, tasks taskList) error {
	u, err := persist(ctx, s, func() (api.Upstream, error) { return s.client.Upstream(ctx, upstream) })
	if err != nil && !api.NotFound.Matches(err) { // tasks outlive their upstream's configuration
		return err
	}
	taken := takenPaths(dir, u.FileNames)
	if len(taken) == 0 {
		return nil
	}
	own := map[string]bool{}
	err = tasks(func(t api.Task) error {
		attempts, err := s.attemptsAt(ctx, t.ID)
		for _, attempt := range attempts {
			for _, f := range attempt.Files {
				own[string(f.SHA256)] = f.SHA256 != ""
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, path := range taken {
		if !own[digestOf(path)] {
			return fmt.Errorf("%s %w", path, errAnotherTasks)
		}
	}
	return nil
}

// takenPaths returns what dir has under these names, with or without a number.
func takenPaths(dir string, names []string) (taken []string) {
	for _, name := range names {
		for n := 1; ; n++ {
			path := numberedPath(dir, api.FileName(name), n)
			if _, err := os.Lstat(path); err == nil {
				taken = append(taken, path)
			} else if n > 1 { // a script may have moved only the first away
				break
			}
		}
	}
	return taken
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
