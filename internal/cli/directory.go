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
	// fixed has the names that scripts read, and found has the files under them that another run has saved for these tasks.
	fixed, found map[string]bool
	// claimed has the names under which a saved file keeps other tasks out of the directory.
	claimed map[string]bool
	// ownDigests returns the digests of the files that the command's tasks have now.
	ownDigests func() (map[string]bool, error)
}

func newSavedFiles(dir string, ownDigests func() (map[string]bool, error)) *savedFiles {
	return &savedFiles{
		dir: dir, paths: map[string]bool{}, numbered: map[string]int{},
		fixed: map[string]bool{}, found: map[string]bool{}, claimed: map[string]bool{}, ownDigests: ownDigests,
	}
}

// saveIn starts to save the files of these tasks in dir.
func (s *session) saveIn(ctx context.Context, dir string, tasks taskList) *savedFiles {
	return newSavedFiles(dir, func() (map[string]bool, error) { return s.keptDigests(ctx, tasks) })
}

// placeFor numbers the file's name until it replaces nothing, or an earlier run has saved it there.
func (s *savedFiles) placeFor(f api.File) (path string, present bool, err error) {
	name := nameOf(f)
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
			if err := s.checkOwn(path); err != nil {
				return "", false, err
			}
			n-- // what held the place may have become this very file
		}
	}
}

// publish gives a download its place.
func (s *savedFiles) publish(partial string, f api.File) (string, error) {
	if err := s.checkUnclaimed(f); err != nil {
		return "", err
	}
	for {
		path, present, err := s.placeFor(f)
		if present || err != nil {
			return path, err
		}
		if err := linkNew(partial, path); !errors.Is(err, fs.ErrExist) {
			return path, err
		}
	}
}

// add counts the file as saved. Two commands can pass their checks together and then share no name, as when
// one has only errors, so each checks again now. The file stays, since an overlapping run may rely on it.
func (s *savedFiles) add(path string, f api.File) error {
	s.paths[path] = true
	err := s.checkUnclaimed(f)
	s.claimed[nameOf(f)] = true
	return err
}

func nameOf(f api.File) string { return api.FileName(cmp.Or(f.Name, f.Source)) }

// linkNew fails if path exists, where a rename would replace what another command has saved there.
func linkNew(partial, path string) error {
	if err := os.Link(partial, path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// On FAT and mounted buckets, which have no links, an empty file holds the place.
	place, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
	if err != nil {
		return err
	}
	if err := errors.Join(place.Close(), os.Rename(partial, path)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// numberedPath is the place of the nth file that has this name: output.jsonl, output-2.jsonl, and so on.
func numberedPath(dir, name string, n int) string {
	if ending := filepath.Ext(name); n > 1 {
		name = fmt.Sprint(strings.TrimSuffix(name, ending), "-", n, ending)
	}
	return filepath.Join(dir, name)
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
