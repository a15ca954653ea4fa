package cli

import (
	"context"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
	"github.com/gateway/gateway/internal/table"
)

type csvFlags struct {
	CSV       bool   `name:"csv" help:"Write CSV for a spreadsheet."`
	Separator string `enum:"comma,semicolon,tab" default:"comma" help:"Between the cells of --csv: comma, semicolon or tab."`
}

func (f csvFlags) writer(s *session) (*table.Writer, error) {
	if s.json {
		return nil, badInput("give --csv or --json, not both")
	}
	return table.NewWriter(s.Out, map[string]rune{"comma": ',', "semicolon": ';', "tab": '\t'}[f.Separator]), nil
}

func (c *listCmd) writeCSV(ctx context.Context, s *session, filter client.Filter) error {
	w, err := c.writer(s)
	if err != nil {
		return err
	}
	columns := table.DefaultColumns
	if c.Columns != "" {
		if columns, err = table.ParseColumns(c.Columns); err != nil {
			return badInput("--columns: %w", err)
		}
	}
	// The header waits for the first task, so that a bad filter leaves the output empty.
	listed, omitted := 0, 0
	filled := make([]bool, len(columns))
	more, err := c.each(ctx, s, filter, 0, columns.NeedBodies(), func(t api.Task) error {
		cells, err := columns.Cells(t)
		if err != nil {
			return err
		}
		for i, cell := range cells {
			filled[i] = filled[i] || cell != ""
		}
		if t.ResultOmitted && columns.NeedResult() {
			omitted++
		}
		if listed++; listed == 1 {
			return w.Rows(columns, cells)
		}
		return w.Rows(cells)
	})
	if err != nil {
		return err
	}
	if listed == 0 {
		return w.Rows(columns)
	}
	if s.noteMore(more); w.Cut > 0 {
		s.notef("Cut to the 32,767 characters that a spreadsheet holds: %s. --results has them whole.", count(w.Cut, "cell"))
	}
	if omitted > 0 {
		s.notef("Left out as too large or not text: %s. `gateway get TASK --result` has them.", count(omitted, "result"))
	}
	for i, path := range columns {
		if c.Columns != "" && !filled[i] {
			s.notef("No task has a value for the column %q. `gateway get TASK --json` shows what a task has.", path)
		}
	}
	return nil
}
