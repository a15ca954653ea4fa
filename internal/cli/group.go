package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

type groupCmd struct {
	Name  datedName `arg:"" optional:"" help:"The group. Without it, the newest are listed."`
	App   string    `placeholder:"NAME" help:"For an operator: the application whose group it is."`
	Close bool      `xor:"state" help:"Say that it gets no more tasks."`
	Open  bool      `xor:"state" help:"Let it take tasks again, such as rows that were left out and are now mended."`
	waitFlags
	apiFlags
}

func (c *groupCmd) Help() string {
	return `A group completes once it is closed and all its tasks have ended. A task that was retried is counted once, by its last attempt.

Examples:

    gateway group
    gateway group dec-26 --close --wait`
}

func (c *groupCmd) Run(ctx context.Context, env Env) error {
	s, err := c.connect(env)
	switch {
	case err != nil:
		return err
	case c.Name == "" && (c.Close || c.Open || c.waits()):
		return badInput("name the group")
	case c.Name == "":
		list, err := s.client.Groups(ctx, c.App, tableRows)
		if err != nil {
			return err
		}
		return s.writeGroups(ctx, list.Groups...)
	}
	id := task.GroupID{App: c.App, Name: string(c.Name)}
	g, err := s.client.Group(ctx, id, 0)
	if err == nil && c.Close {
		g, err = s.client.CloseGroup(ctx, id)
	} else if err == nil && c.Open {
		g, err = s.client.OpenGroup(ctx, id)
	}
	if err == nil && c.waits() {
		g, err = c.awaitGroup(ctx, s, id, g)
	}
	if err != nil {
		return err
	}
	if err := s.writeGroups(ctx, g); err != nil || !c.waits() {
		return err
	}
	if g.State != task.GroupComplete {
		return codedError{exitStillOpen, fmt.Errorf("%w: the group is %s: %s", errTimeout, g.State, summary(g.Counts))}
	}
	return verdict(g.Counts)
}

// awaitGroup returns the group once it is completed, or as it was last seen at the timeout.
func (c *groupCmd) awaitGroup(ctx context.Context, s *session, id task.GroupID, g api.Group) (api.Group, error) {
	ctx, cancel := c.limit(ctx)
	defer cancel()
	live := s.progress()
	defer live.Clear()
	for g.State != task.GroupComplete {
		total := task.Total(g.Counts)
		live.Show(terminal.Bar(total-g.Open(), total) + "  " + summary(g.Counts))
		latest, err := persist(ctx, s, func() (api.Group, error) { return s.client.Group(ctx, id, time.Second) })
		if err == nil && latest.State != task.GroupComplete {
			err = sleep(ctx, 100*time.Millisecond) // a gateway that is shutting down answers at once
		}
		if latest.Name != "" {
			g = latest
		}
		if errors.Is(err, errTimeout) {
			break
		} else if err != nil {
			return g, fmt.Errorf("stopped waiting, and the tasks go on: %w", err)
		}
	}
	return g, nil
}

// checkGroupExists fails if the filter names a group that has no task. An empty answer would otherwise
// hide a typo, or a {date} that has moved on since the run began.
func (s *session) checkGroupExists(ctx context.Context, f client.Filter) error {
	if f.Group == "" {
		return nil
	}
	counts, err := s.client.Counts(ctx, client.Filter{Group: f.Group, App: f.App})
	if err == nil && task.Total(counts) == 0 {
		err = fmt.Errorf("there is no group %q; `gateway group` lists the newest", f.Group)
	}
	return err
}

func (s *session) writeGroups(ctx context.Context, groups ...api.Group) error {
	if s.json {
		return WriteJSON(s.Out, groups...)
	}
	table, money := terminal.NewTable(s.Out), s.money(ctx)
	table.Row("GROUP", "APP", "STATE", "CREATED", "COST", "TASKS")
	for _, g := range groups {
		table.Row(clip(g.Name), string(g.App), string(g.State), relative(g.CreatedAt), money(g.Cost), summary(g.Counts))
	}
	return table.Flush()
}
