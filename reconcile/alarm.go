package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/task"
)

// alarm wakes one sleeper at the earliest time that anyone has asked for.
type alarm struct {
	mu    sync.Mutex
	at    task.Time
	moved chan struct{}
}

// set does nothing for a zero time.
func (a *alarm) set(at task.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at == 0 || a.at != 0 && a.at <= at {
		return
	}
	a.at = at
	signal(a.moved)
}

// wait returns when the alarm rings, which clears it, or with the context's error.
func (a *alarm) wait(ctx context.Context) error {
	for ctx.Err() == nil {
		a.mu.Lock()
		left := time.Until(a.at.Std())
		if left <= 0 {
			a.at = 0
		}
		a.mu.Unlock()
		if left <= 0 {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-a.moved:
		case <-time.After(left):
		}
	}
	return ctx.Err()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}
