package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
	"github.com/gateway/gateway/internal/table"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
	"github.com/gateway/gateway/internal/words"
)

type costCmd struct {
	By    string  `default:"upstream" placeholder:"WHAT" help:"Up to three of day, month, upstream, app, group, model and label:NAME, with commas. Default: upstream."`
	Month *string `placeholder:"MONTH" group:"Filters" help:"Sent in this month, such as 2026-12."`
	Model *string `placeholder:"NAME" group:"Filters" help:"Of this model."`
	filterFlags
	csvFlags
	apiFlags
}

func (c *costCmd) Help() string {
	return `Reads the ledger, which outlives the tasks. A task counts on the UTC day on which it was
sent, and --since and --until select whole days. Tasks that are under way count at their estimate.

Examples:

    gateway cost --by day --since 30d
    gateway cost --month 2026-12 --by day,label:customer --csv > costs.csv`
}

func (c *costCmd) Run(ctx context.Context, env Env) error {
	s, err := c.connect(env)
	if err != nil {
		return err
	}
	filter, err := c.filter()
	if err != nil {
		return err
	}
	costs, err := c.read(ctx, s, filter)
	if err == nil && len(costs.Rows) == 0 {
		err = s.checkGroupExists(ctx, filter)
	}
	if err != nil {
		return err
	}
	if costs.CompleteSince != 0 {
		s.notef("The ledger is complete only since %s, so these sums may lack what was spent before.", costs.CompleteSince)
	}
	switch by := c.dimensions(); {
	case c.CSV:
		w, err := c.writer(s)
		if err != nil {
			return err
		}
		return w.Rows(table.CostCells(by, costs)...)
	case s.json:
		return WriteJSON(s.Out, costLines(by, costs)...)
	default:
		return writeCosts(s, by, costs)
	}
}

// dimensions returns those of --by as the gateway spells them.
func (c *costCmd) dimensions() (all []task.By) {
	for text := range strings.SplitSeq(c.By, ",") {
		by := task.By(task.FoldLabel(text))
		if name, ok := by.Label(); ok {
			by = task.ByLabel(strings.TrimSpace(name))
		}
		all = append(all, by)
	}
	return all
}

func (c *costCmd) read(ctx context.Context, s *session, f client.Filter) (_ api.Costs, err error) {
	var given givenValues
	month, model := given.text("--month", c.Month), given.text("--model", c.Model)
	if given.err != nil {
		return api.Costs{}, given.err
	}
	// Counts of tasks take one dimension, and know neither months of sending nor models.
	by := c.dimensions()
	countable := month == "" && model == "" && len(by) == 1 && by[0] != "month" && by[0] != "model"
	if len(f.States) > 0 || f.Key != "" || f.UpstreamID != "" || f.SettledBy != "" {
		if !countable {
			return api.Costs{}, badInput("the ledger knows no --state, --key, --upstream-id or --settled-by: leave them out")
		}
		return c.ofKeptTasks(ctx, s, f, "the ledger knows no --state, --key, --upstream-id or --settled-by")
	}
	if month != "" {
		if f, err = inMonth(f, month); err != nil {
			return api.Costs{}, err
		}
	}
	costs, err := s.client.Costs(ctx, f, model, c.By)
	if p, ok := errors.AsType[*api.Problem](err); ok && p.Code == api.LabelNotKept && countable {
		return c.ofKeptTasks(ctx, s, f, p.Detail)
	}
	return costs, err
}

func inMonth(f client.Filter, month string) (client.Filter, error) {
	first, err := time.Parse("2006-01", strings.TrimSpace(month))
	switch {
	case err != nil:
		return f, badInput("--month cannot be %.64q: write it as 2026-12", month)
	case f.Since != "" || f.Until != "":
		return f, badInput("give --month, or --since and --until, not both")
	}
	f.Since, f.Until = first.Format(time.DateOnly), first.AddDate(0, 1, 0).Format(time.DateOnly)
	return f, nil
}

// ofKeptTasks answers a question that only the tasks themselves can, and says that it did.
func (c *costCmd) ofKeptTasks(ctx context.Context, s *session, f client.Filter, why string) (costs api.Costs, err error) {
	by, apps := c.dimensions()[0], []api.Share{{}}
	if by == task.ByGroup { // each application has its own groups
		if apps, err = s.client.Breakdown(ctx, f, string(task.ByApp)); err != nil {
			return costs, err
		}
	}
	for _, app := range apps {
		if by == task.ByGroup {
			f.App = cmp.Or(string(app.Value), task.OfOperators)
		}
		shares, err := s.client.Breakdown(ctx, f, c.By)
		if err != nil {
			return costs, err
		}
		for _, share := range shares {
			row := api.CostRow{By: map[task.By]api.Text{by: share.Value}, Tasks: task.Total(share.Counts), Cost: share.Cost}
			if by == task.ByGroup {
				row.By[task.ByApp] = app.Value
			}
			costs.Rows, costs.Total = append(costs.Rows, row), costs.Total+share.Cost
		}
	}
	costs.Currency = api.Text(s.client.Currency(ctx))
	s.notef("These sums are of the tasks that are still kept, by when they were created, because %s.", why)
	return costs, nil
}

// costLine is a row that stands by itself, as a line of JSON must.
type costLine struct {
	// Value is that of the first dimension.
	Value api.Text `json:"value"`
	api.CostRow
	Currency      api.Text  `json:"currency"`
	CompleteSince task.Time `json:"complete_since"`
}

func costLines(by []task.By, costs api.Costs) []costLine {
	lines := make([]costLine, len(costs.Rows))
	for i, row := range costs.Rows {
		lines[i] = costLine{row.By[by[0]], row, costs.Currency, costs.CompleteSince}
	}
	return lines
}

func writeCosts(s *session, by []task.By, costs api.Costs) error {
	shown := terminal.NewTable(s.Out)
	for i, row := range table.CostCells(by, costs) {
		for j, cell := range row {
			if row[j] = clip(cell); i == 0 {
				row[j] = strings.ToUpper(row[j])
			}
		}
		shown.Row(row...)
	}
	if err := shown.Flush(); err != nil {
		return err
	}
	total := "In all " + words.Money(costs.Total.String(), string(costs.Currency))
	if costs.Since != 0 {
		total += ", from " + costs.Since.Date()
	}
	if costs.Until != 0 {
		total += ", through " + (costs.Until - 1).Date()
	}
	s.notef("%s.", total)
	return nil
}

// money returns a function that writes amounts with the gateway's currency. It asks for that only if needed.
func (s *session) money(ctx context.Context) func(task.Amount) string {
	currency := sync.OnceValue(func() string { return terminal.Line(s.client.Currency(ctx)) })
	return func(a task.Amount) string {
		if a == 0 {
			return a.String()
		}
		return words.Money(a.String(), currency())
	}
}
