package cli

import (
	"context"
	"fmt"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/spool"
	"github.com/gateway/gateway/internal/terminal"
)

// sendFlags are common to submit and track.
type sendFlags struct {
	Upstream    string   `short:"u" placeholder:"NAME" help:"The upstream, for tasks that name none."`
	Operation   string   `placeholder:"NAME" help:"The operation, where the upstream has several."`
	Label       []string `short:"l" sep:"none" placeholder:"NAME:VALUE" help:"A label for every task. Repeat it for more."`
	GiveUpAfter string   `placeholder:"DURATION" help:"Expire tasks that are unfinished after this long."`
	DryRun      bool     `help:"Check everything, and send nothing."`
	waitFlags
}

// taskList calls use with each of some tasks in order, which need not fit in memory.
type taskList func(use func(api.Task) error) error

func listOf(tasks ...api.Task) taskList {
	return func(use func(api.Task) error) error {
		for _, t := range tasks {
			if err := use(t); err != nil {
				return err
			}
		}
		return nil
	}
}

// send appends a task for each entry to stored. It writes no output, so a reader that is
// slow or has gone cannot stop it halfway.
func (s *session) send(ctx context.Context, p *plan, stored *spool.List[api.Task]) error {
	live := s.progress()
	defer live.Clear()
	waiting, cancel := p.flags.limit(ctx)
	defer cancel()
	room := roomWait{session: s, live: live}
	err := p.eachBatch(func(batch []entry, requests []api.TaskRequest) error {
		live.Show(terminal.Bar(stored.Len(), p.entries.Len()) + " sent")
		results, stopped := room.submit(ctx, waiting, requests)
		for i, result := range results {
			if result.Error != nil {
				return fmt.Errorf("%s: %w", batch[i].At, result.Error)
			} else if err := stored.Append(*result.Task); err != nil {
				return err
			}
		}
		return stopped
	})
	if err != nil {
		return fmt.Errorf("stopped after %d of %d tasks; sending them again buys none twice: %w", stored.Len(), p.entries.Len(), err)
	}
	return nil
}

// report writes the tasks as they were stored or, with --wait, as they end.
func (f sendFlags) report(ctx context.Context, s *session, tasks taskList) error {
	if !f.waits() {
		return s.writeList(tasks)
	}
	return f.await(ctx, s, tasks, true, func(t api.Task) error { return WriteJSON(s.Out, t) })
}
