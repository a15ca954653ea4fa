package cli

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

// tally is what a dry run found.
type tally struct {
	Tasks int `json:"tasks"`
	New   int `json:"new"`
	Known int `json:"known"`
	// Cost is that of the new tasks, at their prices.
	Cost task.Amount `json:"cost,omitzero"`
}

// forecast is what sending a plan would do.
type forecast struct {
	tally
	upstreams map[string]bool
	earlier   earlierAnswers
}

// check has the gateway try every entry.
func (s *session) check(ctx context.Context, p *plan) (forecast, error) {
	f := forecast{tally: tally{Tasks: p.entries.Len()}, upstreams: map[string]bool{}}
	err := p.eachBatch(func(batch []entry, requests []api.TaskRequest) error {
		for i, e := range batch {
			if e.Follows { // its predecessor is not stored yet
				requests[i].After, requests[i].Always = "", false
			}
		}
		results, err := s.client.CheckBatch(ctx, requests)
		if err != nil {
			return err
		}
		for i, result := range results {
			switch problem := result.Error; {
			case problem != nil && problem.Code == api.StorageFull && !p.flags.DryRun:
				f.New++ // room is checked last, so the request is good, and send waits for room
			case problem != nil && problem.Status >= http.StatusInternalServerError:
				return problem
			case problem != nil && problem.Code == api.GroupClosed:
				p.reject(batch[i].At, fmt.Errorf("%w: name a new group, or first run `gateway group %s --open`", problem, terminal.Word(requests[i].Group)))
				continue
			case problem != nil:
				p.reject(batch[i].At, p.template.blame(problem))
				continue
			case result.Task == nil:
				f.New, f.Cost = f.New+1, f.Cost+result.Price
			default:
				if f.Known++; requests[i].UpstreamID == "" {
					if err := f.earlier.add(ctx, s, *result.Task); err != nil {
						return err
					}
				}
			}
			f.upstreams[requests[i].Upstream] = true
		}
		return nil
	})
	if err != nil {
		return f, fmt.Errorf("nothing was sent: %w", err)
	}
	return f, p.found.err()
}

// oldAnswer is the age beyond which an answer is unlikely to be the one that a command is run for.
const oldAnswer = 7 * 24 * time.Hour

// earlierAnswers sums up the tasks that earlier commands have bought. Keys last for ever, so a
// monthly script would otherwise pass its first answers off as new.
type earlierAnswers struct {
	old    int
	newest task.Time
	// current is set once a task is found that has ended lately, or is still under way.
	current bool
}

func (a *earlierAnswers) add(ctx context.Context, s *session, t api.Task) (err error) {
	for !a.current && t.RetriedBy != "" {
		if t, err = s.client.Get(ctx, task.ID(t.RetriedBy), 0); err != nil {
			return err
		}
	}
	switch at := max(t.CreatedAt, t.SettledAt); {
	case task.Now().Sub(at) <= oldAnswer, !t.State.Ended() && t.State != task.Unknown:
		a.current = true
	case t.State.Ended():
		a.old, a.newest = a.old+1, max(a.newest, at)
	}
	return nil
}

// err refuses to go on with nothing but old answers.
func (a *earlierAnswers) err() error {
	if a.current || a.old == 0 {
		return nil
	}
	return fmt.Errorf("nothing was sent: the gateway has %s from an earlier run, and the newest answer is from %s, over %d days ago. "+
		"Give --anew to buy everything again, or --reuse to take those answers and buy only what is missing",
		count(a.old, "task"), a.newest.Std().UTC().Format(time.DateOnly), oldAnswer/(24*time.Hour))
}

func (s *session) writeDryRun(ctx context.Context, found tally) error {
	if s.json {
		return WriteJSON(s.Out, found)
	}
	cost := ""
	if found.Cost > 0 {
		cost = fmt.Sprintf(" The new ones would cost %s.", s.money(ctx)(found.Cost))
	}
	_, err := fmt.Fprintf(s.Out, "%s without mistakes: %d new, %d that the gateway has already.%s Nothing was sent.\n", count(found.Tasks, "task"), found.New, found.Known, cost)
	return err
}
