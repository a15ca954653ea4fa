package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/yamlfile"
)

// longPoll is below the idle timeouts of common proxies.
const longPoll = 25 * time.Second

var errTimeout = errors.New("--timeout has passed")

type waitFlags struct {
	Wait    bool              `short:"w" help:"Wait for the outcomes. The exit code is 0 only if all succeeded."`
	Timeout yamlfile.Duration `placeholder:"DURATION" help:"Wait, but no longer than this. The tasks go on."`
}

func (f waitFlags) waits() bool { return f.Wait || f.Timeout > 0 }

// await writes each task when it and all before it have ended, and after the
// timeout the rest as they are. Its error sums up any that did not succeed.
func (f waitFlags) await(ctx context.Context, s *session, tasks []api.Task, write func(api.Task) error) error {
	waiting := ctx
	if f.Timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeoutCause(ctx, time.Duration(f.Timeout), errTimeout)
		defer cancel()
	}
	bar := s.showProgress(ctx, tasks)
	defer bar.stop()
	counts := map[task.State]int{}
	for _, stored := range tasks {
		t, err := s.awaitTask(waiting, stored.ID)
		if errors.Is(err, errTimeout) {
			t, err = s.client.Get(ctx, stored.ID, 0)
		}
		if err != nil {
			return fmt.Errorf("stopped waiting, and the tasks go on: %w", err)
		}
		counts[t.State]++
		if err := bar.aside(func() error { return write(t) }); err != nil {
			return err
		}
	}
	return verdict(counts)
}

func (s *session) awaitTask(ctx context.Context, id task.ID) (api.Task, error) {
	for {
		t, err := persist(ctx, s, func() (api.Task, error) { return s.client.Get(ctx, id, longPoll) })
		if err != nil || t.State.Ended() {
			return t, err
		}
		// A gateway that is shutting down answers at once.
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return t, err
		}
	}
}

func verdict(counts map[task.State]int) error {
	var parts []string
	code := 0
	for _, state := range task.States {
		if counts[state] == 0 {
			continue
		}
		parts = append(parts, fmt.Sprint(counts[state], " ", state))
		if !state.Ended() {
			code = exitStillOpen
		} else if state != task.Succeeded && code == 0 {
			code = exitUnsucceeded
		}
	}
	if code == exitStillOpen {
		return codedError{code, fmt.Errorf("%w: %s", errTimeout, strings.Join(parts, ", "))}
	} else if code != 0 {
		return codedError{code, errors.New(strings.Join(parts, ", "))}
	}
	return nil
}
