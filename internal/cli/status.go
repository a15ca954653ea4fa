package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

type statusCmd struct{ apiFlags }

func (c *statusCmd) Help() string {
	return `The exit code is 6 if something needs a person.

Examples:

    gateway status
    gateway status --json | jq '.findings[]'`
}

// standing is an upstream with what its figures mean.
type standing struct {
	api.Upstream
	Findings []Finding `json:"findings"`
}

func (c *statusCmd) Run(ctx context.Context, env Env) error {
	s, err := c.connect(env)
	if err != nil {
		return err
	}
	upstreams, err := s.client.Upstreams(ctx)
	if err != nil {
		return err
	}
	standings, problems := make([]standing, len(upstreams)), 0
	for i, u := range upstreams {
		var refusals []task.Refusal
		if u.Webhooks.Rejected > 0 {
			if refusals, err = s.client.Refusals(ctx, u.Name); err != nil {
				return err
			}
		}
		standings[i] = standing{u, diagnose(u, refusals)}
		problems += Problems(standings[i].Findings)
	}
	if err := s.writeStandings(standings); err != nil {
		return err
	}
	return NeedsAttention(problems)
}

func (s *session) writeStandings(standings []standing) error {
	if s.json {
		return WriteJSON(s.Out, standings...)
	}
	table := terminal.NewTable(s.Out)
	table.Row("UPSTREAM", "WAITING", "OPEN", "UNKNOWN", "SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED", "PAUSED", "WEBHOOKS", "LAST", "NEXT WINDOW")
	var findings []Finding
	for _, u := range standings {
		in := func(state task.State) string { return strconv.Itoa(u.Counts[state]) }
		var paused task.Cause
		if u.Paused != nil {
			paused = u.Paused.Reason
		}
		table.Row(u.Name, in(task.Waiting), strconv.Itoa(u.InFlight()), in(task.Unknown),
			in(task.Succeeded), in(task.Failed), in(task.Cancelled), in(task.Expired),
			string(paused), string(u.Webhooks.State), relative(u.Webhooks.LastAt), relative(u.WindowClosesAt))
		findings = append(findings, u.Findings...)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(findings) == 0 {
		_, err := fmt.Fprintln(s.Out, "\nNothing needs attention.")
		return err
	}
	if _, err := fmt.Fprintln(s.Out); err != nil {
		return err
	}
	return WriteFindings(s.Out, findings)
}
