package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/spool"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

type submitCmd struct {
	Tasks string `arg:"" optional:"" help:"A file with a JSON array or JSON Lines, a table for --template, - for standard input, or the JSON itself. With --file it may be left out."`
	sendFlags
	tableFlags
	Group       string `short:"g" placeholder:"NAME" help:"Put the tasks in this group, and close it after the last. {date} stands for today. Implies --run NAME."`
	Priority    int    `placeholder:"N" help:"From -100 to 100. Of the tasks that wait at the gateway, higher goes first."`
	Retry       *int   `placeholder:"N" help:"Retry a task that fails, up to this many times."`
	Bare        bool   `help:"Every task is the upstream's own body, even one with a member named input."`
	Key         string `placeholder:"KEY" help:"The key of a single task."`
	File        string `placeholder:"PATH" help:"The task's file, such as a batch of requests. Of several tasks, the one with a fileName gets it."`
	Save        string `placeholder:"DIR" help:"Wait, and save the tasks' files there, such as a batch's answers and errors."`
	Anew        bool   `xor:"run" help:"Buy the tasks again, under a new run's name."`
	RunName     string `name:"run" xor:"run" placeholder:"NAME" help:"Buy the tasks once for this name, or go on with that run."`
	Reuse       bool   `help:"Take the answers of an earlier run even if they are old."`
	SkipBadRows bool   `help:"Leave out the rows or lines that have a mistake, send the rest, and exit with 7."`
	apiFlags
}

func (c *submitCmd) Help() string {
	return `Each task is a request as POST /v1/tasks takes it or, with --upstream, the upstream's own body. All are checked before any is sent. Running the command again buys nothing twice: tasks without a key get one from their content.

Examples:

    gateway submit -u querying '{"taskType":"GEMINI","payload":{"prompt":"best trail shoes"}}'
    gateway submit -u querying prompts.jsonl --wait > results.jsonl
    gateway submit -u querying prompts.jsonl --run 2026-11-02
    gateway submit -u batches --file requests.jsonl --save answers
    gateway submit -u querying prompts.csv --template task.json --each engine=GEMINI,CHATGPT --group 'nightly-{date}'
    gateway submit -u phones --operation storage.upload '{"fileName":"clip.mp4"}' --file clip.mp4`
}

func (c *submitCmd) Run(ctx context.Context, env Env) error {
	switch {
	case c.Tasks != "":
	case c.File == "":
		return badInput("give the tasks: a file, - for standard input, or the JSON itself")
	case c.Upstream == "":
		c.Tasks = `{"input": {}}`
	default:
		c.Tasks = "{}"
	}
	daily, err := c.fillDates()
	if err != nil {
		return err
	}
	s, err := c.connect(env)
	if err != nil {
		return err
	}
	if c.Group != "" && !c.Reuse {
		if err := s.refuseOldGroup(ctx, c.Group); err != nil {
			return err
		}
	}
	p, err := c.newPlan(ctx, s)
	if err != nil {
		return err
	}
	defer p.close()
	p.keys.daily = daily
	if c.SkipBadRows {
		p.skipped = &skippedRows{session: s, numbers: map[int]bool{}}
	}
	var file upload
	if c.File != "" {
		if file, err = openUpload(c.File); err != nil {
			return err
		}
		defer file.Close()
		p.keys.uploadDigest = file.digest
	}
	if c.Anew {
		c.RunName = strings.ToLower(rand.Text()[:8])
	}
	if run := cmp.Or(c.RunName, c.Group); run != "" {
		p.keys.runSuffix = "@" + run
	}
	if err := c.read(ctx, s, p); err != nil {
		return err
	}
	found, err := s.checkGoodRows(ctx, p)
	if err != nil {
		return err
	} else if err := file.findTaker(p); err != nil {
		return err
	}
	return cmp.Or(c.send(ctx, s, p, &file, found), p.skipped.err())
}

// send sends a plan that has been checked, and reports on its tasks.
func (c *submitCmd) send(ctx context.Context, s *session, p *plan, file *upload, found forecast) error {
	if err := c.checkSave(ctx, s, found); err != nil {
		return fmt.Errorf("nothing was sent: %w", err)
	}
	s.noteChangedAddresses(ctx, found.upstreams)
	switch old := found.earlier.err(); {
	case old != nil && !c.Reuse:
		return old
	case c.DryRun:
		return s.writeDryRun(ctx, found.tally)
	case c.Anew:
		s.notef("This is run %[1]s. To go on with it after an interruption, give --run %[1]s in place of --anew.", c.RunName)
	case found.Known > 0:
		way := "give --anew"
		if c.RunName != "" {
			way = "name a new run"
		} else if c.Group != "" {
			way = "name a new group"
		}
		s.notef("Sent before, and not bought again: %d of %s. To buy anew, %s.", found.Known, count(found.Tasks, "task"), way)
	}
	if c.Save != "" {
		if err := os.MkdirAll(c.Save, 0o777); err != nil {
			return badInput("nothing was sent: --save: %v", err)
		}
	}
	var stored spool.List[api.Task]
	defer stored.Close()
	tasks, err := file.submit(ctx, s, p, &stored)
	if err != nil {
		return err
	}
	if p.skipped.len() > 0 {
		c.noteHowToAddRows(s)
	}
	s.noteHolds(ctx, found.upstreams)
	if err := s.noteMissingFiles(tasks); err != nil {
		return err
	}
	if c.Group != "" {
		g, err := s.client.CloseGroup(ctx, task.GroupID{Name: c.Group})
		if err != nil {
			return fmt.Errorf("the tasks are stored, and their group is not closed: %w", err)
		} else if !c.waits() && c.Save == "" && !s.json {
			return s.writeGroups(ctx, g)
		}
	}
	if c.Save != "" {
		return c.save(ctx, s, tasks)
	}
	return c.report(ctx, s, tasks)
}

// noteChangedAddresses warns that a task which was sent before may have got its
// result from another service, such as the sandbox.
func (s *session) noteChangedAddresses(ctx context.Context, upstreams map[string]bool) {
	findings, _ := s.client.Findings(ctx) // a submit does not depend on the diagnosis
	for _, f := range findings {
		if f.Code == diagnosis.AddressChanged && upstreams[string(f.Upstream)] {
			s.notef("%s: %s\nWhat to do: %s", f.Code, terminal.Line(f.Message), terminal.Line(f.Fix))
		}
	}
}

// read fills the plan from a file of requests, or with those that a template makes of a table.
func (c *submitCmd) read(ctx context.Context, s *session, p *plan) (err error) {
	open := openJSON
	if c.Template != "" {
		if p.template, err = c.readTemplate(ctx, s); err != nil {
			return err
		}
		open = openSource
	} else if c.isGiven() {
		return errNoTemplate
	}
	file, err := open(ctx, c.Tasks, s.In)
	if err == nil {
		defer file.Close()
		if p.template != nil {
			return c.fill(ctx, s, p, file, c.readRows)
		}
		err = c.fill(ctx, s, p, file, readValues)
	}
	if p.template == nil && namesTable(c.Tasks) && p.entries.Len() == 0 && ctx.Err() == nil {
		return errNoTemplate
	}
	return err
}

// valueReader calls use with each JSON value that a file stands for, and adds its mistakes to the plan.
type valueReader func(ctx context.Context, s *session, p *plan, file source, use func(value) error) error

func (c *submitCmd) fill(ctx context.Context, s *session, p *plan, file source, read valueReader) error {
	mayNeedBare := c.Upstream != "" && !c.Bare
	err := read(ctx, s, p, file, func(v value) error {
		if err := cmp.Or(ctx.Err(), v.checkSize()); err != nil {
			return err
		}
		if mayNeedBare && v.mayBeBody() {
			s.notef(`%s: only what is inside "input" goes to the upstream. If the upstream's own body has a member "input", add --bare.`, terminal.Line(v.At.String()))
			mayNeedBare = false
		}
		r, err := requestOf(v.JSON, c.Upstream != "", c.Bare)
		switch {
		case err != nil && p.template != nil && !p.template.isTyped(): // cells are only text, so every row has this mistake
			return badInput("--template: %w", err)
		case err != nil:
			p.reject(v.At, p.template.blame(err))
			return nil
		case c.Key != "" && (p.entries.Len() > 0 || r.Key != ""):
			return badInput("--key is for a single task that has no key of its own")
		default:
			return p.add(v.At, c.withFlags(r))
		}
	})
	if err := cmp.Or(file.failed(err), p.finish()); err != nil {
		return err
	} else if p.entries.Len() == 0 && p.skipped.len() == 0 {
		return badInput("%s has no tasks", file.name)
	}
	return nil
}

// withFlags fills in from the flags what the request leaves open.
func (c *submitCmd) withFlags(r api.TaskRequest) api.TaskRequest {
	r.Key, r.Group, r.Priority = cmp.Or(r.Key, c.Key), cmp.Or(r.Group, c.Group), cmp.Or(r.Priority, c.Priority)
	if r.Retry == nil && c.Retry != nil {
		r.Retry = &api.RetryRule{Max: c.Retry}
	}
	return r
}
