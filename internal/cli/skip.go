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

// noteHowToAddRows tells how to buy the skipped rows without the others.
func (c *submitCmd) noteHowToAddRows(s *session) {
	open := ""
	if c.Group != "" {
		open = fmt.Sprintf(", run `gateway group %s --open`,", terminal.Word(c.Group))
	}
	s.notef("To add the rows that were left out, mend them%s and %s.", open, c.howToRepeat())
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
