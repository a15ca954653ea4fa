package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
	"github.com/gateway/gateway/internal/words"
)

type auditCmd struct {
	Upstream []string `short:"u" placeholder:"NAME" help:"The upstreams to audit. Default: all."`
	Since    string   `placeholder:"TIME" help:"How far back, such as 30d or 2026-11-02. Default: 24h."`
	Adopt    bool     `help:"Track the jobs that only the upstream has, so that their results are kept."`
	Latest   bool     `help:"Show the latest report, and make no audit."`
	Ack      []string `placeholder:"ID" help:"Acknowledge differences of the latest report, by their ids or with all."`
	csvFlags
	apiFlags
}

func (c *auditCmd) Help() string {
	return `Compares the tasks with the upstream's list of jobs, its balance and what is switched on, and says what it could not check. It needs an operator's token. The exit code is 6 if there is a problem that nobody has acknowledged.

Examples:

    gateway audit
    gateway audit -u images --since 30d --csv > differences.csv
    gateway audit -u images --ack 3f9a1c07be42`
}

func (c *auditCmd) Run(ctx context.Context, env Env) error {
	switch {
	case (c.Latest || len(c.Ack) > 0) && (c.Since != "" || c.Adopt):
		return badInput("--latest and --ack make no audit, so --since and --adopt do not apply")
	case len(c.Ack) > 0 && len(c.Upstream) != 1:
		return badInput("--ack needs one upstream: give -u NAME")
	case c.CSV && c.JSON:
		return badInput("give --csv or --json, not both")
	}
	s, err := c.connect(env)
	if err != nil {
		return err
	}
	names := c.Upstream
	if len(names) == 0 {
		all, err := s.client.Upstreams(ctx)
		if err != nil {
			return err
		}
		for _, u := range all {
			names = append(names, u.Name)
		}
	}
	var reports []api.Audit
	var problems int
	for _, name := range names {
		report, err := c.report(ctx, s, upstreamName(name))
		if api.NotFound.Matches(err) && len(c.Upstream) == 0 {
			s.notef("%v", err)
			continue
		} else if err != nil {
			// The reports so far may name jobs that were adopted.
			return errors.Join(err, c.write(ctx, s, reports))
		}
		reports, problems = append(reports, report), problems+report.Problems
	}
	if err := c.write(ctx, s, reports); err != nil {
		return err
	}
	return NeedsAttention(problems)
}

func (c *auditCmd) report(ctx context.Context, s *session, upstream string) (api.Audit, error) {
	switch {
	case slices.Contains(c.Ack, "all"):
		return s.client.Acknowledge(ctx, upstream, api.Acknowledgement{All: true})
	case len(c.Ack) > 0:
		return s.client.Acknowledge(ctx, upstream, api.Acknowledgement{IDs: c.Ack})
	case c.Latest:
		return s.client.LatestAudit(ctx, upstream)
	default:
		return s.client.Audit(ctx, upstream, c.Since, c.Adopt)
	}
}

func (c *auditCmd) write(ctx context.Context, s *session, reports []api.Audit) error {
	switch {
	case s.json || len(reports) == 0:
		return WriteJSON(s.Out, reports...)
	case c.CSV:
		return c.writeCSV(s, reports)
	}
	currency := terminal.Line(s.client.Currency(ctx))
	for i, report := range reports {
		if i > 0 {
			fmt.Fprintln(s.Out)
		}
		if err := WriteAudit(s.Out, report, currency); err != nil {
			return err
		}
	}
	return nil
}

// writeCSV gives what was not checked rows of its own, so that a sheet without differences cannot pass for clean.
func (c *auditCmd) writeCSV(s *session, reports []api.Audit) error {
	w, err := c.writer(s)
	if err != nil {
		return err
	}
	rows := [][]string{{"upstream", "id", "kind", "upstream_id", "task_id", "created_at", "acknowledged", "detail"}}
	for _, r := range reports {
		for _, d := range r.Differences {
			rows = append(rows, []string{r.Upstream, d.ID, string(d.Kind), string(d.UpstreamID), string(d.TaskID), timeCell(d.CreatedAt), strconv.FormatBool(d.Acknowledged), d.Detail})
		}
		for _, gap := range gapsOf(r) {
			rows = append(rows, []string{r.Upstream, "", "not_checked", "", "", "", "", gap})
		}
	}
	return w.Rows(rows...)
}

func timeCell(t task.Time) string {
	if t == 0 {
		return ""
	}
	return t.String()
}

func gapsOf(r api.Audit) []string {
	if r.Omitted == 0 {
		return r.NotChecked
	}
	return append(slices.Clone(r.NotChecked), fmt.Sprintf("The report counts %s than it lists.", words.Count(r.Omitted, "more difference")))
}

// WriteAudit writes a report for people.
func WriteAudit(out io.Writer, r api.Audit, currency string) error {
	counts := []string{words.Number(r.Counts.Matched) + " matched"}
	for _, kind := range api.DifferenceKinds {
		if n := *r.Counts.Of(kind); n > 0 {
			counts = append(counts, words.Number(n)+" "+string(kind))
		}
	}
	switch {
	case len(counts) > 1:
	case r.Complete:
		counts = append(counts, "no differences")
	default:
		counts = append(counts, "no differences in what could be checked")
	}
	const layout = "2006-01-02 15:04"
	lines := []string{fmt.Sprintf("%s, %s to %s UTC: %s", r.Upstream, r.Since.Std().Format(layout), r.Until.Std().Format(layout), strings.Join(counts, ", "))}
	if b := r.Balance; b != nil {
		lines = append(lines, fmt.Sprintf("  The balance fell by %s since %s, and the gateway recorded %s.",
			words.Money(b.FellBy.String(), currency), b.Since.Std().Format(layout), words.Money(b.Recorded.String(), currency)))
	}
	for _, gap := range gapsOf(r) {
		lines = append(lines, "  Not checked: "+terminal.Line(gap))
	}
	if _, err := fmt.Fprintln(out, strings.Join(lines, "\n")); err != nil || len(r.Differences) == 0 {
		return err
	}
	table := terminal.NewTable(out)
	table.Row("ID", "LEVEL", "KIND", "UPSTREAM ID", "TASK", "CREATED", "DETAIL")
	for _, d := range r.Differences {
		level := "note"
		if d.Acknowledged {
			level = "acknowledged"
		} else if d.Kind.IsProblem() {
			level = "problem"
		}
		table.Row(d.ID, level, string(d.Kind), string(d.UpstreamID), string(d.TaskID), relative(d.CreatedAt), d.Detail)
	}
	return table.Flush()
}
