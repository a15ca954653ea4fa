package cli

import (
	"context"
	"fmt"

	"github.com/gateway/gateway/internal/spool"
	"github.com/gateway/gateway/internal/terminal"
)

// skippedRows are the rows or lines that --skip-bad-rows leaves out. Nil has none.
type skippedRows struct {
	session *session
	numbers map[int]bool
}

// add names the row at once, so that any number of them can be named.
func (r *skippedRows) add(at place, cause error) {
	if !r.numbers[at.Number] {
		r.numbers[at.Number] = true
		r.session.notef("Left out: %s", terminal.Line(fmt.Sprintf("%s: %v", at, cause)))
	}
}

func (r *skippedRows) len() int {
	if r == nil {
		return 0
	}
	return len(r.numbers)
}

func (r *skippedRows) err() error {
	if r.len() == 0 {
		return nil
	}
	return codedError{exitSkippedRows, fmt.Errorf("left out %s, named above", count(r.len(), "bad row"))}
}

// howToAddRows writes the names out, since a later {date} or another --anew would buy every row again.
func (c *submitCmd) howToAddRows() string {
	how := "run the command again"
	if c.Group != "" {
		how = fmt.Sprintf("run `gateway group %q --open`, and then the command again with --group %[1]q", c.Group)
	}
	if c.RunName != "" {
		how += fmt.Sprintf(", naming its run with --run %q", c.RunName)
	}
	return how
}

// checkGoodRows is check, after which the plan has no task of a skipped row, and the forecast counts none.
func (s *session) checkGoodRows(ctx context.Context, p *plan) (forecast, error) {
	for dropped := 0; ; {
		for dropped < p.skipped.len() {
			dropped = p.skipped.len()
			if err := p.dropSkipped(); err != nil {
				return forecast{}, err
			}
		}
		if p.entries.Len() == 0 {
			return forecast{}, badInput("nothing was sent: every row has a mistake")
		}
		if found, err := s.check(ctx, p); err != nil || dropped == p.skipped.len() {
			return found, err
		}
	}
}

// dropSkipped removes the tasks of the skipped rows, and skips the rows that were to follow them.
func (p *plan) dropSkipped() error {
	all, gone := p.entries, map[digest]bool{}
	defer all.Close()
	p.entries = &spool.List[entry]{}
	return all.Each(func(e entry) error {
		r := e.Request
		if e.Follows && gone[scoped(r.Upstream, r.After)] {
			p.skipped.add(e.At, fmt.Errorf("it comes after %q, which is left out", r.After))
		}
		if !p.skipped.numbers[e.At.Number] {
			return p.entries.Append(e)
		}
		gone[scoped(r.Upstream, r.Key)] = true
		return nil
	})
}
