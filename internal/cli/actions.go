package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
	"github.com/gateway/gateway/internal/task"
)

// selection is tasks by name, or by filters.
type selection struct {
	Tasks []string `arg:"" optional:"" name:"task" help:"Ids, keys or upstream ids. Or give filters."`
	filterFlags
	apiFlags
}

// checkedFilter refuses a selection that is empty, or that has both names and filters.
func (c selection) checkedFilter() (client.Filter, error) {
	filter, err := c.filter()
	if err == nil && filter.IsZero() == (len(c.Tasks) == 0) {
		err = badInput("give either tasks, or filters such as --upstream NAME or --label NAME:VALUE")
	}
	return filter, err
}

// apply goes on after a task that refuses, so that one does not shield the rest.
func (c selection) apply(ctx context.Context, env Env,
	one func(*client.Client, context.Context, task.ID) (api.Task, error),
	all func(*client.Client, context.Context, client.Filter) (api.Bulk, error),
) error {
	s, err := c.connect(env)
	if err != nil {
		return err
	}
	switch filter, err := c.checkedFilter(); {
	case err != nil:
		return err
	case len(c.Tasks) == 0:
		n, err := all(s.client, ctx, filter)
		if err != nil {
			return err
		}
		return s.reportBulk(ctx, filter, n)
	}

	var done []api.Task
	var failures []error
	for _, name := range c.Tasks {
		var t api.Task
		id, err := s.find(ctx, name)
		if err == nil {
			t, err = one(s.client, ctx, id)
		}
		if err == nil {
			done = append(done, t)
		} else if failures = append(failures, fmt.Errorf("%s: %w", name, err)); isAway(err) || ctx.Err() != nil {
			break
		}
	}
	return errors.Join(append(failures, s.writeTasks(done))...)
}

// reportBulk fails if nothing matched because the filter's group does not exist.
func (s *session) reportBulk(ctx context.Context, filter client.Filter, n api.Bulk) error {
	if n.Matched == 0 {
		if err := s.checkGroupExists(ctx, filter); err != nil {
			return err
		}
	}
	return s.writeBulk(n)
}

type pollCmd struct{ selection }

func (c *pollCmd) Help() string {
	return `Expired tasks are polled too.

Examples:

    gateway poll order-17
    gateway poll --upstream querying --state expired`
}

func (c *pollCmd) Run(ctx context.Context, env Env) error {
	return c.apply(ctx, env, (*client.Client).Poll, (*client.Client).PollAll)
}

type cancelCmd struct{ selection }

func (c *cancelCmd) Help() string {
	return `A task that has been sent can be stopped only where its upstream has a call for that. Its retries are cancelled either way, and the first task's id or key reaches the last retry. Nothing of a --group is sent from the moment that the cancel begins. Filters spare the stop of whatever may have been started, such as a phone's power-off: cancel that by its id.

Examples:

    gateway cancel order-17 order-18
    gateway cancel --label run:dec --state waiting`
}

func (c *cancelCmd) Run(ctx context.Context, env Env) error {
	return c.apply(ctx, env, (*client.Client).Cancel, func(gateway *client.Client, ctx context.Context, f client.Filter) (api.Bulk, error) {
		n, err := gateway.CancelAll(ctx, f)
		if err == nil {
			env.noteStillRunning(ctx, gateway, f)
		}
		return n, err
	})
}

// noteStillRunning says how many of the tasks a cancel has not ended, since those may still be billed.
func (e Env) noteStillRunning(ctx context.Context, gateway *client.Client, f client.Filter) {
	counts, _ := gateway.Counts(ctx, f) // the cancel is done, whether or not they can be counted
	if n := task.InFlight(counts) + counts[task.Unknown]; n > 0 {
		e.notef("Not ended yet: %s. A job runs until its upstream stops it, and some upstreams cannot.", count(n, "task"))
	}
}

type retryCmd struct{ selection }

func (c *retryCmd) Help() string {
	return `Each failure is retried once, however often you ask. Unknown and expired tasks may have run, and are left to resolve.

Examples:

    gateway retry order-17
    gateway retry --group dec-26`
}

func (c *retryCmd) Run(ctx context.Context, env Env) error {
	return c.apply(ctx, env, (*client.Client).Retry, (*client.Client).RetryAll)
}
