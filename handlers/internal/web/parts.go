package web

import (
	"context"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// Routes write through these parts of the engine. Each checks the caller in the context.

// Tasks has the actions on tasks and groups.
type Tasks interface {
	Offers(*task.Task) task.Offers
	Poll(context.Context, task.ID) (*task.Task, error)
	Cancel(context.Context, task.ID) (*task.Task, error)
	Retry(context.Context, task.ID) (*task.Task, error)
	PollAll(context.Context, task.Filter) (api.Bulk, error)
	CancelAll(context.Context, task.Filter) (api.Bulk, error)
	RetryAll(context.Context, task.Filter) (api.Bulk, error)
	Erase(context.Context, task.ID) (*task.Task, error)
	EraseAll(context.Context, task.Filter) (api.Bulk, error)
	EraseFile(ctx context.Context, id task.ID, n int) error
	Resolve(context.Context, task.ID, api.Resolution) (*task.Task, error)
	Candidates(context.Context, task.ID) (api.Candidates, error)
	Preview(ctx context.Context, id task.ID, upstreamID string) (task.Observation, error)
	CloseGroup(context.Context, task.GroupID) error
	OpenGroup(context.Context, task.GroupID) error
}

// Deliveries has the actions on dead deliveries.
type Deliveries interface {
	Replay(context.Context, task.Filter, task.DeliveryFilter) (api.Bulk, error)
	Discard(context.Context, task.Filter, task.DeliveryFilter) (api.Bulk, error)
	Redirect(ctx context.Context, f task.Filter, which task.DeliveryFilter, to string) (api.Bulk, error)
}

// Accounts has the actions on an upstream as a whole.
type Accounts interface {
	Pause(ctx context.Context, upstream string) error
	Resume(ctx context.Context, upstream string) error
	Lift(ctx context.Context, upstream string, h task.Holds) (lifted bool, err error)
	Drop(ctx context.Context, upstream string) (api.Bulk, error)
}
