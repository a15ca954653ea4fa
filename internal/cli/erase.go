package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
	"github.com/gateway/gateway/internal/task"
)

type eraseCmd struct {
	selection
	Yes bool `short:"y" help:"Do not ask."`
}

func (c *eraseCmd) Help() string {
	return `It says how many tasks that is, and asks first. Their inputs, results, files and events go for good. Their ids, states and costs stay, and their keys buy nothing again. Open tasks are left: cancel them first. A task that you name is erased with its retries.

Examples:

    gateway erase order-17
    gateway erase --label customer:acme`
}

func (c *eraseCmd) Run(ctx context.Context, env Env) error {
	s, err := c.connect(env)
	if err != nil {
		return err
	}
	filter, err := c.checkedFilter()
	if err != nil {
		return err
	}
	ended, open := len(c.Tasks), 0
	if len(c.Tasks) == 0 {
		if ended, open, err = countEnded(ctx, s, filter); err != nil {
			return err
		}
	}
	if open > 0 {
		env.notef("Open tasks are not erased, and the filters select %d.", open)
	}
	if ended == 0 { // nobody has been asked about a task that ends meanwhile
		return s.reportBulk(ctx, filter, api.Bulk{Matched: open})
	}
	if !c.Yes {
		if err := env.confirm(ctx, "Erase "+count(ended, "task")+"? This cannot be undone."); err != nil {
			return err
		}
		if len(c.Tasks) == 0 {
			if now, _, err := countEnded(ctx, s, filter); err != nil {
				return err
			} else if now > ended {
				return fmt.Errorf("nothing was erased: you confirmed %s, and now there are %d", count(ended, "task"), now)
			}
		}
	}
	return c.apply(ctx, env, (*client.Client).Erase, (*client.Client).EraseAll)
}

func countEnded(ctx context.Context, s *session, f client.Filter) (ended, open int, _ error) {
	counts, err := s.client.Counts(ctx, f)
	for state, n := range counts {
		if state.Ended() {
			ended += n
		}
	}
	return ended, task.Total(counts) - ended, err
}

// confirm returns an error unless the person says yes. An input that has ended says no.
func (e Env) confirm(ctx context.Context, question string) error {
	_, _ = fmt.Fprint(e.Err, question+" [y/N] ") // without the question, nobody says yes
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(e.In).ReadString('\n') // a last line need not end
		answers <- line
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case answer := <-answers:
		switch strings.ToLower(strings.TrimSpace(answer)) {
		case "y", "yes":
			return nil
		case "":
			return badInput("nothing was erased: answer y, or give --yes")
		}
		return errors.New("nothing was erased")
	}
}
