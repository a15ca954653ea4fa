package query

import (
	"context"
	"slices"

	"github.com/gateway/gateway/internal/access"
	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/task"
)

// The engine's facts are about whole accounts. An application's are built afresh from
// its own tasks, so that a fact which is added later does not reach it unasked.

// Facts returns what the caller's diagnosis is made from.
func (r *Reader) Facts(ctx context.Context) (diagnosis.Facts, error) {
	caller := access.From(ctx)
	all, err := r.status.Facts(ctx)
	if caller.Operator {
		return all, err
	} else if err != nil {
		return diagnosis.Facts{}, err
	}
	own := diagnosis.Facts{Now: all.Now, Shared: diagnosis.Shared(all, caller.Upstreams)}
	for _, u := range all.Upstreams {
		if slices.Contains(caller.Upstreams, u.Name) {
			if u, err = r.ownFacts(ctx, u); err != nil {
				return own, err
			}
			own.Upstreams = append(own.Upstreams, u)
		}
	}
	return own, nil
}

func (r *Reader) ownFacts(ctx context.Context, all diagnosis.Upstream) (own diagnosis.Upstream, err error) {
	own = diagnosis.Upstream{Name: all.Name, Traits: all.Traits, Currency: all.Currency, Backlog: task.Backlog{Attention: map[task.AttentionReason]task.Sample{}}}
	if own.Counts, err = r.store.Count(ctx, task.Filter{Upstreams: []string{all.Name}, AllowPartial: true}); err != nil {
		return own, err
	}
	if own.Counts[task.Waiting] > 0 {
		own.OutOfRoom, own.AtMaxInFlight = all.OutOfRoom, all.AtMaxInFlight
	}
	scope := task.Budget{App: access.From(ctx).App}.Scope() // any other budget tells what others spend
	own.OverBudget = slices.DeleteFunc(slices.Clone(all.OverBudget), func(h task.Hold) bool { return h.Scope != scope })
	if len(own.OverBudget) < len(all.OverBudget) {
		if own.SharedBudgets, err = r.sharedBudgets(ctx, all.Name, scope); err != nil {
			return own, err
		}
	}
	for reason, raised := range all.Backlog.Attention {
		if own.Backlog.Attention[reason], err = r.ownSample(ctx, all.Name, reason, raised.Count); err != nil {
			return own, err
		}
	}
	return own, nil
}

// sharedBudgets counts the caller's tasks that wait for a budget other than its own, among its
// newest mostCounted that wait. It tells no more than those tasks' histories do.
func (r *Reader) sharedBudgets(ctx context.Context, upstream string, own task.Scope) (holds []task.Hold, err error) {
	waiting := map[task.Limit]int{}
	for read, cursor := 0, ""; read == 0 || cursor != "" && read < mostCounted; read += scanStep {
		var tasks []*task.Task
		if tasks, cursor, err = r.listStep(ctx, task.Filter{Upstreams: []string{upstream}, States: []task.State{task.Waiting}}, cursor, scanStep); err != nil {
			return nil, err
		}
		for _, t := range tasks {
			if by := t.Billing.HeldBy; by != nil && by.Scope != own {
				waiting[*by]++
			}
		}
	}
	for limit, tasks := range waiting {
		holds = append(holds, task.Hold{Limit: limit, Tasks: tasks})
	}
	return holds, nil
}

// ownSample returns the caller's tasks, up to a page, among the total that need attention for the reason.
func (r *Reader) ownSample(ctx context.Context, upstream string, reason task.AttentionReason, total int) (task.Sample, error) {
	if total == 0 {
		return task.Sample{}, nil
	}
	tasks, _, err := r.list(ctx, task.Filter{Upstreams: []string{upstream}, Attention: reason}, "", api.MaxBatch)
	tasks = slices.DeleteFunc(tasks, func(t *task.Task) bool { from, _ := t.Raises(reason); return from > task.Now() })
	slices.Reverse(tasks)
	return task.Sample{Count: len(tasks), Tasks: tasks[:min(len(tasks), diagnosis.Examples)]}, err
}

// Status returns how an upstream stands for the caller.
func (r *Reader) Status(ctx context.Context, upstream string) (api.Upstream, error) {
	caller := access.From(ctx)
	if err := caller.CheckUpstream(upstream); err != nil {
		return api.Upstream{}, err
	}
	all, err := r.status.Status(ctx, upstream)
	if err != nil || caller.Operator {
		return all, err
	}
	own := api.Upstream{
		Name: all.Name, Profile: all.Profile, FileNames: all.FileNames, Pauses: all.Pauses,
		Webhooks: api.Webhooks{State: all.Webhooks.State, URL: all.Webhooks.URL, GatewayID: all.Webhooks.GatewayID},
	}
	for i := range own.Pauses {
		own.Pauses[i].Detail, own.Paused = "", &own.Pauses[0] // the vendor may quote another's request
	}
	dead, err := r.ownSample(ctx, upstream, task.DeadDelivery, all.Deliveries.Dead)
	if err != nil {
		return own, err
	}
	failing, err := r.ownSample(ctx, upstream, task.LookupsFailing, all.Lookups.Failing)
	if err != nil {
		return own, err
	}
	own.Deliveries.Dead, own.Lookups = dead.Count, api.LookupsOf(failing)
	own.Counts, err = r.store.Count(ctx, task.Filter{Upstreams: []string{upstream}, AllowPartial: true})
	return own, err
}

// Snapshot returns what all instances know of an upstream, to an operator.
func (r *Reader) Snapshot(ctx context.Context, upstream string) (task.AccountSnapshot, error) {
	return r.store.Snapshot(ctx, upstream)
}

// Settled counts, for an operator, the tasks that a source settled between each two of the bounds.
func (r *Reader) Settled(ctx context.Context, upstream string, by task.Source, bounds []task.Time) ([]int, error) {
	return r.store.Settled(ctx, upstream, by, bounds)
}
