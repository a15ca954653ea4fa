package reconcile

import (
	"context"
	"time"

	"github.com/gateway/gateway/internal/task"
)

var acceptedStates = []task.State{task.Submitted, task.Pending, task.Running}

// hasten schedules the open tasks afresh whenever the tempo has outpaced them,
// as when webhooks turn out to be degraded.
func (e *Engine) hasten(ctx context.Context, a *account) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.hastening:
		}
		_, err := e.updateAll(ctx, task.Filter{Upstreams: []string{a.name}, States: acceptedStates}, review{})
		if err != nil && sleep(ctx, retryPause) == nil {
			signal(a.hastening)
		}
	}
}

// purge removes what has been kept long enough.
func (e *Engine) purge(ctx context.Context, a *account) {
	every := max(e.tick, min(e.config.Keep/10, time.Minute))
	for sleep(ctx, every) == nil {
		if err := e.store.Purge(ctx, a.name, task.Now().Add(-e.config.Keep)); err != nil && ctx.Err() == nil {
			e.log.Warn("cannot remove old tasks", "upstream", a.name, "error", err)
		}
	}
}
