package status

import (
	"context"
	"maps"
	"slices"

	"github.com/gateway/gateway/internal/access"
	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/reconcile/internal/upstreams"
)

// Status returns how the upstream stands over all instances.
func (r *Reader) Status(ctx context.Context, upstream string) (api.Upstream, error) {
	u, ok := r.Upstreams[upstream]
	if !ok {
		return api.Upstream{}, api.NoSuchUpstream(upstream, r.Config.UpstreamNames())
	}
	facts, err := r.upstreamFacts(ctx, u)
	if err != nil {
		return api.Upstream{}, err
	}
	return statusOf(u, facts), nil
}

// HeldBy returns why the upstream's line does not move, or "". It goes by what this instance last read.
func (r *Reader) HeldBy(upstream string) task.Cause {
	u, ok := r.Upstreams[upstream]
	if !ok {
		return ""
	}
	return u.Limits.Gate(u.Conditions(), task.Now()).HeldBy
}

func statusOf(u *upstreams.Upstream, facts diagnosis.Upstream) api.Upstream {
	shared, backlog := facts.AccountSnapshot, facts.Backlog
	status := api.Upstream{
		Name: u.Name, Profile: u.Settings.Profile, FileNames: u.FileNames, Pauses: []api.Pause{},
		OverduePolls: backlog.OverduePolls, Lookups: api.LookupsOf(backlog.Attention[task.LookupsFailing]), Webhooks: webhooksOf(u, shared.Webhooks),
		Deliveries: api.Deliveries{Pending: backlog.Undelivered, Dead: backlog.Attention[task.DeadDelivery].Count}, Counts: facts.Counts,
	}
	for _, p := range facts.Pauses(task.Now()) {
		status.Pauses = append(status.Pauses, api.Pause{Reason: p.Cause, Since: p.Since, Calls: p.Calls, Detail: api.Text(p.Detail), ProbeAt: p.ProbeAt})
	}
	if len(status.Pauses) > 0 {
		status.Paused = &status.Pauses[0]
	}
	if len(backlog.Closing) > 0 {
		status.WindowClosesAt = backlog.Closing[0].WindowClosesAt
	}
	return status
}

func webhooksOf(u *upstreams.Upstream, h task.Health) api.Webhooks {
	shown := api.Webhooks{State: api.Healthy, LastAt: h.LastAt, Missed: h.Missed, Rejected: h.Rejected, URL: api.Text(u.HookURL), GatewayID: u.GatewayID()}
	switch {
	case !u.Rules.SendsWebhooks:
		shown.State = api.Off
	case h.Degraded:
		shown.State = api.Degraded
	}
	return shown
}

// Budgets returns how the budgets stand. An application gets only the budgets that name it,
// since the rest would show what other applications spend.
func (r *Reader) Budgets(ctx context.Context) ([]api.Budget, error) {
	caller, all := access.From(ctx), []api.Budget{}
	for _, name := range caller.Upstreams {
		u := r.Upstreams[name]
		for _, b := range u.Settings.Budgets {
			if !caller.Operator && b.App != caller.App {
				continue
			}
			entries, err := r.budgetStatus(ctx, u, b)
			if err != nil {
				return nil, err
			}
			all = append(all, entries...)
		}
	}
	return all, nil
}

func (r *Reader) budgetStatus(ctx context.Context, u *upstreams.Upstream, b task.Budget) (entries []api.Budget, err error) {
	period := b.Per.At(task.Now())
	spent, err := r.Store.Spending(ctx, u.Name, period)
	if err != nil {
		return nil, err
	}
	holds, err := r.Store.Holds(ctx, u.Name)
	waiting := map[task.Scope]int{}
	for _, h := range holds {
		if h.Period == period {
			waiting[h.Scope], spent[h.Scope] = waiting[h.Scope]+h.Tasks, h.Spent
		}
	}
	scopes := []task.Scope{b.Scope()}
	if b.Label != "" {
		scopes = slices.DeleteFunc(slices.Sorted(maps.Keys(spent)), func(s task.Scope) bool { return !b.Covers(s) })
	}
	for _, scope := range scopes {
		entries = append(entries, api.Budget{
			Upstream: u.Name, App: api.Text(b.App), Label: api.Text(b.Label), Value: api.Text(scope[len(b.Scope()):]),
			Per: b.Per, Limit: b.Limit, Spent: spent[scope], Waiting: waiting[scope], RenewsAt: period.End(),
		})
	}
	return entries, err
}
