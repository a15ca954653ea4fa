package handlers

import (
	"context"
	"time"

	"github.com/gateway/gateway/internal/task"
)

// waiterReads is how many waiters read the store at once. Thousands can wake
// together, and would otherwise time out, and webhooks with them, in line for a connection.
const waiterReads = 16

// await calls check until it reports done, again whenever the task may have
// changed at any instance, or any task if id is empty. It gives up without an
// error when the wait is over or the gateway shuts down.
func (s *Server) await(ctx context.Context, id task.ID, wait time.Duration, check func() (done bool, err error)) error {
	if wait <= 0 {
		_, err := check()
		return err
	}
	changed, stop := s.store.Watch(id)
	defer stop()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for over := false; ; {
		if done, err := s.inTurn(ctx, check); done || over || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-timeout.C:
			over = true
		case <-s.draining.Done():
			over = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Server) inTurn(ctx context.Context, check func() (bool, error)) (bool, error) {
	if err := s.waiters.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer s.waiters.Release(1)
	return check()
}

// awaitTask returns the task once it is ready, or as it is after the wait.
func (s *Server) awaitTask(ctx context.Context, id task.ID, wait time.Duration, ready func(*task.Task) bool) (t *task.Task, err error) {
	err = s.await(ctx, id, wait, func() (bool, error) {
		t, err = s.store.Load(ctx, id)
		return err == nil && ready(t), err
	})
	return t, err
}

func hasEnded(t *task.Task) bool { return t.State.Ended() }
