package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

// checkSave refuses another batch's directory before anything is bought. If the gateway
// has some of the tasks already, the files there may be theirs, and save decides.
func (c *submitCmd) checkSave(ctx context.Context, s *session, found forecast) error {
	if c.Save == "" || found.Known > 0 {
		return nil
	}
	for upstream := range found.upstreams {
		if err := s.checkDirectory(ctx, s.saveIn(ctx, c.Save, listOf()), upstream); errors.Is(err, errAnotherTasks) {
			return fmt.Errorf("%w. Give --save another directory", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// save waits for the tasks, and saves what they made: a failed batch has some answers too.
func (c *submitCmd) save(ctx context.Context, s *session, tasks taskList) error {
	waiting, cancel := c.limit(ctx)
	defer cancel()
	saved, checked, incomplete := s.saveIn(ctx, c.Save, tasks), map[string]bool{}, 0
	err := c.await(ctx, s, tasks, true, func(last api.Task) error {
		if last.Error != nil {
			s.notef("%s failed: %s", last.ID, terminal.Line(last.Error.Message))
		}
		// Another command may have saved its files during the wait.
		if !checked[last.Upstream] {
			if err := s.checkDirectory(ctx, saved, last.Upstream); err != nil {
				return err
			}
			checked[last.Upstream] = true
		}
		// The retry of a batch has only the answers that its earlier attempts lack.
		attempts, err := s.attemptsUpTo(ctx, last)
		if err != nil {
			return err
		}
		for _, t := range attempts {
			switch {
			case len(t.Files) > 0:
				err = s.saveFiles(ctx, waiting, t, saved)
			case t.ResultOmitted || len(t.Result) > 0 && string(t.Result) != "null":
				err = s.saveResult(ctx, t, c.Save)
			case t.ID == last.ID:
				err = WriteJSON(s.Out, t)
			}
			// A lost file stays lost, so it must not stand in the way of the tasks after it.
			if api.NoResult.Matches(err) {
				s.notef("%s: %v", t.ID, err)
				incomplete, err = incomplete+1, nil
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case errors.Is(err, errAnotherTasks):
		return fmt.Errorf("%w. Give --save another directory, and %s: that buys nothing", err, c.howToRepeat())
	case incomplete > 0:
		return errors.Join(err, fmt.Errorf("not saved in full: %s, named above", count(incomplete, "task")))
	}
	return err
}

// attemptsAt returns the task as it is now, with its earlier attempts and its retries so far.
func (s *session) attemptsAt(ctx context.Context, id task.ID) ([]api.Task, error) {
	for {
		t, err := persist(ctx, s, func() (api.Task, error) { return s.client.Get(ctx, id, 0) })
		if err != nil {
			return nil, err
		} else if t.RetriedBy == "" {
			return s.attemptsUpTo(ctx, t)
		}
		id = task.ID(t.RetriedBy)
	}
}

// attemptsUpTo returns the task and those that it retries, oldest first.
func (s *session) attemptsUpTo(ctx context.Context, last api.Task) ([]api.Task, error) {
	attempts := []api.Task{last}
	for attempts[0].RetryOf != "" {
		id := task.ID(attempts[0].RetryOf)
		earlier, err := persist(ctx, s, func() (api.Task, error) { return s.client.Get(ctx, id, 0) })
		if err != nil {
			return attempts, fmt.Errorf("read the earlier attempt %s: %w", id, err)
		}
		attempts = slices.Insert(attempts, 0, earlier)
	}
	return attempts, nil
}

// saveResult saves the result of a task that has no files, such as a batch that was answered inline.
func (s *session) saveResult(ctx context.Context, t api.Task, dir string) error {
	partial, _, err := download(dir, func(to io.Writer) error { return s.client.Result(ctx, t.ID, to) })
	defer os.Remove(partial)
	if err != nil {
		return fmt.Errorf("save the result: %w", err)
	}
	path := filepath.Join(dir, api.FileName(string(t.ID)+".json"))
	if err = os.Rename(partial, path); err == nil {
		_, err = fmt.Fprintln(s.Out, path)
	}
	return err
}
