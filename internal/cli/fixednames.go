package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

var errAnotherTasks = errors.New("is not from these tasks, and would pass for theirs")

// checkDirectory fails if another task's file has one of the upstream's fixed names, such as output.jsonl.
// Scripts read those names, and the command's tasks may have no file to take one's place.
func (s *session) checkDirectory(ctx context.Context, saved *savedFiles, upstream string) error {
	u, err := persist(ctx, s, func() (api.Upstream, error) { return s.client.Upstream(ctx, upstream) })
	if err != nil || len(u.FileNames) == 0 {
		return err
	}
	for _, name := range u.FileNames {
		saved.fixed[api.FileName(name)] = true
	}
	return saved.check()
}

// check fails if a file that the command's tasks did not make has a fixed name.
func (s *savedFiles) check() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return badInput("%v", err)
	}
	var unknown []string
	for _, entry := range entries {
		if path := filepath.Join(s.dir, entry.Name()); s.isFixed(entry.Name()) && !s.paths[path] && !s.found[path] {
			unknown = append(unknown, path)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return s.checkOwn(unknown...)
}

// checkUnclaimed lists the directory only for the first file of a fixed name, since thousands may share one.
func (s *savedFiles) checkUnclaimed(f api.File) error {
	if name := nameOf(f); !s.fixed[name] || s.claimed[name] {
		return nil
	}
	return s.check()
}

func (s *savedFiles) checkOwn(paths ...string) error {
	own, err := s.ownDigests()
	if err != nil {
		return err
	}
	for _, path := range paths {
		if !own[digestOf(path)] {
			return fmt.Errorf("%s %w", path, errAnotherTasks)
		}
		s.found[path] = true
	}
	return nil
}

// fileNumber is what numberedPath adds to a name. A longer number is a date that a script has added.
var fileNumber = regexp.MustCompile(`-([2-9]|[1-9]\d{1,2})$`)

// isFixed reports whether the name is a fixed one, with or without a number.
func (s *savedFiles) isFixed(name string) bool {
	ending := filepath.Ext(name)
	return s.fixed[name] || s.fixed[fileNumber.ReplaceAllString(strings.TrimSuffix(name, ending), "")+ending]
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
