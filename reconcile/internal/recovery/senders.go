package recovery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/reconcile/internal/account"
	"github.com/gateway/gateway/reconcile/internal/match"
	"github.com/gateway/gateway/reconcile/internal/walk"
)

// expectations keeps what each attempt's job looks like from one pass to the next, since working that out
// reads the task's whole input.
type expectations struct{ present, earlier map[task.Tag]task.Expected }

// age forgets the attempts that nobody has asked about since its last call.
func (e *expectations) age() { e.present, e.earlier = nil, e.present }

func (e *expectations) get(tag task.Tag, load func() (task.Expected, error)) (expected task.Expected, err error) {
	expected, known := e.present[tag]
	if !known {
		expected, known = e.earlier[tag]
	}
	if !known {
		if expected, err = load(); err != nil {
			return task.Expected{}, err
		}
	}
	if e.present == nil {
		e.present = map[task.Tag]task.Expected{}
	}
	e.present[tag] = expected
	return expected, nil
}

// senders describes each of an upstream's tasks, in order.
func (r Records) senders(ctx context.Context, a *account.Account, tasks []*task.Task, known *expectations) []match.Sender {
	now, keep := task.Now(), r.shortestKeep()
	senders := make([]match.Sender, len(tasks))
	for i, t := range tasks {
		// A task of which nothing is known could have bought any job of its time, and takes none without a tag.
		expected, err := known.get(t.Tag(), func() (task.Expected, error) { return walk.Expect(ctx, a, r.Store, t) })
		if err != nil {
			a.Report.Log.Debug("cannot tell what the task's job looks like", "task_id", t.ID, "error", err)
		}
		s := match.SenderOf(t, expected, a.RequestTimeout, now)
		if s.Evidence == task.ByInput && now.Sub(s.Earliest()) >= keep { // an equal job may seem to be nobody's because its task was purged
			s.Evidence = task.ByHint
		}
		senders[i] = s
	}
	return senders
}

func (r Records) shortestKeep() time.Duration {
	keep := r.Account.Rules.Keep
	for _, a := range r.sharers() {
		keep = min(keep, a.Rules.Keep)
	}
	return keep
}

// lost returns the upstream's restored tasks, and its unknown ones that have no id.
func (r Records) lost(ctx context.Context, a *account.Account) ([]*task.Task, error) {
	return r.withoutID(ctx, a, task.Filter{Attention: task.HeldRestored}, task.Filter{States: []task.State{task.Unknown}})
}

func (r Records) withoutID(ctx context.Context, a *account.Account, filters ...task.Filter) (tasks []*task.Task, _ error) {
	for _, f := range filters {
		f.Upstreams, f.Recent = []string{a.Name}, true
		for t, err := range r.Store.Walk(ctx, f) {
			if err != nil {
				return nil, err
			}
			if t.UpstreamID == "" {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks, nil
}

// withRivals adds to the senders everyone else who may have bought one of the jobs, and then drops the jobs that
// a task has. Call it after the list was read. It reads in the order in which a task moves, from being sent to
// having its id, so a task that moves meanwhile is met twice rather than missed.
func (r Records) withRivals(ctx context.Context, senders []match.Sender, found jobs, known *expectations) ([]match.Sender, error) {
	if !slices.ContainsFunc(found.list(), func(j match.Job) bool { return j.Tag == task.Tag{} }) {
		return senders, r.dropOwned(ctx, found)
	}
	all, met := slices.Clone(senders), map[task.Tag]bool{}
	for _, s := range senders {
		met[s.Tag] = true
	}
	for _, a := range r.sharers() {
		rivals, err := r.inDoubt(ctx, a, known)
		if err != nil {
			return nil, err
		}
		for _, s := range rivals {
			switch {
			case met[s.Tag]:
				continue
			case a != r.Account || s.Role == match.Restored:
				s.Role = match.Bystander
			case s.Role == match.Unknown: // the walk did not look for its job
				s.Role = match.Sending
			}
			all, met[s.Tag] = append(all, s), true
		}
	}
	return all, r.dropOwned(ctx, found)
}

// inDoubt returns every attempt of an upstream's that may have bought a job whose id it does not have.
func (r Records) inDoubt(ctx context.Context, a *account.Account, known *expectations) ([]match.Sender, error) {
	sending, err := r.Store.Sending(ctx, a.Name)
	if err != nil {
		return nil, err
	}
	lost, err := r.lost(ctx, a)
	if err != nil {
		return nil, err
	}
	expired, err := r.withoutID(ctx, a, task.Filter{States: []task.State{task.Expired}})
	if err != nil {
		return nil, err
	}
	senders := r.senders(ctx, a, slices.Concat(sending, lost, expired), known)

	attempts, err := abandoned(ctx, r.Marks, a.Name)
	if err != nil {
		return nil, err
	}
	for _, s := range attempts {
		if t, err := r.Store.Load(ctx, s.ID); err == nil {
			s.App, s.Expected = t.App, r.senders(ctx, a, []*task.Task{t}, known)[0].Expected
		} else if !errors.Is(err, task.ErrNotFound) {
			return nil, err
		}
		senders = append(senders, s)
	}
	return senders, nil
}
