package cli

import (
	"context"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
)

// tableRows is how many tasks a person gets without asking for more.
const tableRows = 50

// filterFlags has pointers so that an empty value, as from an unset shell
// variable, is refused. Passed over, it would widen a cancel.
type filterFlags struct {
	Upstream   []string   `short:"u" sep:"none" placeholder:"NAME" group:"Filters" help:"Of these upstreams."`
	State      []string   `short:"s" sep:"none" placeholder:"STATE" group:"Filters" help:"waiting, submitted, pending, running, unknown, succeeded, failed, cancelled or expired; several with commas."`
	Label      []string   `short:"l" sep:"none" placeholder:"NAME:VALUE" group:"Filters" help:"With this label. Repeat it for more."`
	Key        *string    `placeholder:"KEY" group:"Filters" help:"With this key."`
	UpstreamID *string    `name:"upstream-id" placeholder:"ID" group:"Filters" help:"With this id at the upstream."`
	SettledBy  *string    `placeholder:"PATH" group:"Filters" help:"webhook, poll, submit, operator or gateway."`
	Since      *string    `placeholder:"TIME" group:"Filters" help:"Created since then, such as 2026-11-02 or 90m."`
	Until      *string    `placeholder:"TIME" group:"Filters" help:"Created before then."`
	Group      *datedName `short:"g" placeholder:"NAME" group:"Filters" help:"In this group."`
	App        *string    `placeholder:"NAME" group:"Filters" help:"Of this application."`
}

// givenValues reads flags that may be left out, and keeps the error of one that is empty.
type givenValues struct{ err error }

func (g *givenValues) text(flag string, value *string) string {
	if value == nil {
		return ""
	} else if *value == "" {
		g.err = badInput("%s is empty: give it a value, or leave it out", flag)
	}
	return *value
}

func (f filterFlags) filter() (client.Filter, error) {
	var given givenValues
	text := given.text
	filter := client.Filter{
		Upstreams: f.Upstream, States: f.State, Labels: f.Label, Key: text("--key", f.Key),
		UpstreamID: text("--upstream-id", f.UpstreamID), SettledBy: text("--settled-by", f.SettledBy), Since: text("--since", f.Since),
		Until: text("--until", f.Until), Group: text("--group", (*string)(f.Group)), App: text("--app", f.App),
	}
	return filter, given.err
}

type listCmd struct {
	filterFlags
	Limit   *uint  `short:"n" placeholder:"N" help:"At most this many, or 0 for all. Default: 50 in a table, all in JSON and CSV."`
	Results bool   `help:"Write JSON with each task's input and result."`
	Columns string `placeholder:"PATHS" help:"The columns of --csv, such as labels.customer,state,cost,result.text."`
	csvFlags
	apiFlags
}

func (c *listCmd) Help() string {
	return `Examples:

    gateway list --state unknown,expired
    gateway list --settled-by poll --since 2h
    gateway list --label run:dec --state succeeded --results > results.jsonl
    gateway list --group dec-26 --csv --columns labels.customer,input.payload.prompt,state,result.text > answers.csv`
}

func (c *listCmd) Run(ctx context.Context, env Env) error {
	s, err := c.connect(env)
	if err != nil {
		return err
	}
	filter, err := c.filter()
	if err != nil {
		return err
	}
	if c.CSV || c.Columns != "" {
		return c.writeCSV(ctx, s, filter)
	}
	if s.json || c.Results {
		more, err := c.each(ctx, s, filter, 0, c.Results, func(t api.Task) error { return WriteJSON(s.Out, t) })
		s.noteMore(more)
		return err
	}
	var rows []api.Task
	more, err := c.each(ctx, s, filter, tableRows, false, func(t api.Task) error {
		rows = append(rows, t)
		return nil
	})
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		s.notef("No tasks.")
	}
	defer s.noteMore(more)
	return s.writeTasks(rows)
}

// each calls use with the tasks up to --limit, or else up to the given limit, where 0 is none.
func (c *listCmd) each(ctx context.Context, s *session, filter client.Filter, limit uint, withBodies bool, use func(api.Task) error) (more bool, err error) {
	if c.Limit != nil {
		limit = *c.Limit
	}
	var listed uint
	for t, err := range s.client.Tasks(ctx, filter) {
		if err == nil && limit > 0 && listed == limit {
			return true, nil
		}
		if err == nil && withBodies {
			t, err = s.client.Get(ctx, t.ID, 0)
		}
		if err == nil {
			err = use(t)
		}
		if err != nil {
			return false, err
		}
		listed++
	}
	if listed == 0 {
		return false, s.checkGroupExists(ctx, filter)
	}
	return false, nil
}

func (s *session) noteMore(more bool) {
	if more {
		s.notef("There are more. --limit 0 lists all.")
	}
}
