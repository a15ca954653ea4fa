// Package operator has the actions that a person or a program takes on what is stored:
// tasks, their deliveries and whole accounts. Each action checks its caller.
package operator

import (
	"context"
	"iter"
	"slices"

	"github.com/gateway/gateway/internal/access"
	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/mark"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/reconcile/internal/eraser"
	"github.com/gateway/gateway/reconcile/internal/loop"
	"github.com/gateway/gateway/reconcile/internal/rules"
	"github.com/gateway/gateway/reconcile/internal/upstreams"
)

// Store is what the actions read and write themselves. Tasks are written through the updater.
type Store interface {
	Snapshot(ctx context.Context, upstream string) (task.AccountSnapshot, error)
	Instances(ctx context.Context, upstream string) ([]task.Instance, error)
	Load(context.Context, task.ID) (*task.Task, error)
	Walk(context.Context, task.Filter) iter.Seq2[*task.Task, error]
	UpdateGroup(context.Context, task.GroupID, func(*task.Group) *task.Group) (*task.Group, error)
}

// Tasks has the actions on tasks and their groups.
type Tasks struct {
	Config    *config.Config
	Upstreams upstreams.Set
	Store     Store
	Marks     mark.Store
	// GroupsDue wakes the completer of groups.
	GroupsDue *loop.Alarm
	Eraser    *eraser.Eraser
}

// Offers says which actions would change the task now. It commits nothing.
func (o *Tasks) Offers(t *task.Task) task.Offers {
	works := func(in rules.Input) bool {
		d, err := rules.Decide(o.Upstreams.Named[t.ID.Upstream()].Policy(), t, in, task.Now())
		return err == nil && d.Reason != ""
	}
	return task.Offers{
		Poll: works(rules.PollNow{}), Cancel: works(rules.Cancel{}), Retry: works(rules.Retry{}), CancelRetry: t.Retry.By != "",
		Resolve: t.Reason == task.Restored || works(rules.DeclareFailed{}),
	}
}

// Poll has the task looked at now, also if it has expired.
func (o *Tasks) Poll(ctx context.Context, id task.ID) (*task.Task, error) {
	d, err := o.Upstreams.Apply(ctx, id, rules.PollNow{})
	return d.Task, err
}

// PollAll is Poll for those of the selected tasks that can be polled.
func (o *Tasks) PollAll(ctx context.Context, f task.Filter) (api.Bulk, error) {
	return o.Upstreams.ApplyAll(ctx, f, rules.PollNow{})
}

// Retry returns the task that repeats a failed one, and makes it if there is none.
func (o *Tasks) Retry(ctx context.Context, id task.ID) (*task.Task, error) {
	u, t, err := o.Upstreams.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	d, err := u.Tasks.Retry(ctx, t, rules.Retry{})
	if err != nil {
		return nil, upstreams.AsProblem(err)
	}
	return o.Store.Load(ctx, d.Task.Retry.By)
}

// RetryAll is Retry for those of the selected tasks that have failed.
func (o *Tasks) RetryAll(ctx context.Context, f task.Filter) (api.Bulk, error) {
	if len(f.States) > 0 && !slices.Contains(f.States, task.Failed) {
		return api.Bulk{}, nil
	}
	f.States = []task.State{task.Failed}
	began := task.Now()
	return o.Upstreams.ForEach(ctx, f, func(u *upstreams.Upstream, t *task.Task) (rules.Decision, error) {
		if t.Retry.Of != "" && t.SettledAt > began { // a retry that this call made may fail before the walk ends
			return rules.Decision{Task: t}, nil
		}
		return u.Tasks.Retry(ctx, t, rules.Retry{InBulk: true})
	})
}

// CloseGroup says that the group gets no more tasks, so that it can complete.
func (o *Tasks) CloseGroup(ctx context.Context, id task.GroupID) error {
	return o.setOpen(ctx, id, false)
}

// OpenGroup lets a closed or completed group take tasks again. It completes anew after the next close.
func (o *Tasks) OpenGroup(ctx context.Context, id task.GroupID) error {
	return o.setOpen(ctx, id, true)
}

func (o *Tasks) setOpen(ctx context.Context, id task.GroupID, open bool) error {
	caller := access.From(ctx)
	if err := caller.CheckWrite(); err != nil {
		return err
	} else if !caller.OwnsGroup(id) {
		return task.ErrNoGroup
	}
	g, err := o.Store.UpdateGroup(ctx, id, func(g *task.Group) *task.Group {
		if g == nil || (g.State == task.GroupOpen) == open {
			return g
		}
		next := *g
		if next.State = task.GroupClosed; open {
			next.State = task.GroupOpen
		}
		return &next
	})
	if err == nil && g == nil {
		return task.ErrNoGroup
	}
	o.GroupsDue.Set(task.Now())
	return err
}
