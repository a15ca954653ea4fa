package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
	"github.com/gateway/gateway/internal/yamlfile"
)

type getCmd struct {
	Task    string `arg:"" help:"The task's id, key or upstream id."`
	Result  bool   `xor:"part" help:"Write only the result's own bytes."`
	Reply   bool   `xor:"part" help:"Write only the upstream's whole final message."`
	History bool   `xor:"part" help:"Write only the history."`
	Files   string `xor:"part" placeholder:"DIR" help:"Save the files that the result links to in this directory, and write their paths."`
	waitFlags
	apiFlags
}

func (c *getCmd) Help() string {
	return `Examples:

    gateway get order-17
    gateway get querying_01JG5Z7V0Q8M3T2K9D4XWB6HCE --wait --result > answer.json
    gateway get poster-3 --wait --files out`
}

func (c *getCmd) Run(ctx context.Context, env Env) error {
	s, err := c.connect(env)
	if err != nil {
		return err
	}
	id, err := s.find(ctx, c.Task)
	if err != nil {
		return err
	}
	t, err := s.client.Get(ctx, id, 0)
	if err != nil {
		return err
	}
	forFiles := c.waitFlags
	if !c.waits() {
		forFiles.Timeout = yamlfile.Duration(fileWait)
	}
	waiting, cancel := forFiles.limit(ctx)
	defer cancel()
	if !c.waits() {
		return c.write(ctx, waiting, s, t)
	}
	return c.await(ctx, s, listOf(t), false, func(t api.Task) error {
		if (c.Result || c.Files != "" && len(t.Files) == 0) && t.State != task.Succeeded || c.Reply && !t.State.Final() {
			s.notef("%s is %s (%s)", t.ID, t.State, terminal.Line(detailOf(t)))
			return nil // the exit code tells the outcome
		}
		return c.write(ctx, waiting, s, t)
	})
}

func (c *getCmd) write(ctx, waiting context.Context, s *session, t api.Task) error {
	switch {
	case c.Result:
		return s.writeBytes(func(to io.Writer) error { return s.client.Result(ctx, t.ID, to) })
	case c.Reply:
		return s.writeBytes(func(to io.Writer) error { return s.client.Reply(ctx, t.ID, to) })
	case c.Files != "" && t.ErasedAt != 0:
		return api.Erased.Errorf("task %s was erased at %s", t.ID, t.ErasedAt)
	case c.Files != "" && len(t.Files) == 0:
		return api.NoResult.Errorf("the task is %s, and has no files", t.State)
	case c.Files != "":
		return c.saveFiles(ctx, waiting, s, t)
	case s.json && !c.History:
		return WriteJSON(s.Out, t)
	case !c.History:
		if err := s.describe(ctx, t); err != nil {
			return err
		}
	}
	history, err := s.client.History(ctx, t.ID)
	if err != nil {
		return err
	}
	return s.writeHistory(history)
}

func (c *getCmd) saveFiles(ctx, waiting context.Context, s *session, t api.Task) error {
	if err := os.MkdirAll(c.Files, 0o777); err != nil {
		return badInput("--files: %v", err)
	}
	if t.RetriedBy != "" {
		s.notef("These are the files of one attempt. Its retry, %s, has its own.", t.RetriedBy)
	}
	saved := s.saveIn(ctx, c.Files, listOf(t))
	err := s.checkDirectory(ctx, saved, t.Upstream)
	if err == nil {
		err = s.saveFiles(ctx, waiting, t, saved)
	}
	if errors.Is(err, errAnotherTasks) {
		return fmt.Errorf("%w: give --files another directory", err)
	}
	return err
}

// find returns the id of the one task that has this id, key or upstream id.
func (s *session) find(ctx context.Context, name string) (task.ID, error) {
	if id, ok := task.ParseID(strings.TrimSpace(name)); ok {
		return id, nil
	} else if strings.TrimSpace(name) == "" {
		return "", badInput("the task's name is empty")
	}
	for _, f := range []client.Filter{{Key: name}, {UpstreamID: name}} {
		var ids []string
		for t, err := range s.client.Tasks(ctx, f) {
			if err != nil {
				return "", err
			}
			ids = append(ids, string(t.ID))
		}
		if len(ids) == 1 {
			return task.ID(ids[0]), nil
		} else if len(ids) > 1 {
			return "", badInput("%q names several tasks, so give an id: %s", name, strings.Join(ids, ", "))
		}
	}
	return "", api.NotFound.Errorf("no task has the id, key or upstream id %q", name)
}

// writeBytes keeps the bytes as they are, except on a terminal.
func (s *session) writeBytes(copyTo func(io.Writer) error) error {
	if !terminal.Is(s.Out) {
		return copyTo(s.Out)
	}
	var text strings.Builder
	if err := copyTo(&text); err != nil {
		return err
	}
	_, err := fmt.Fprintln(s.Out, terminal.Lines(text.String()))
	return err
}

func unlessZero(number string) string {
	if number == "0" {
		return ""
	}
	return number
}

func (s *session) describe(ctx context.Context, t api.Task) error {
	when := func(at task.Time) string {
		if at == 0 {
			return ""
		}
		return fmt.Sprintf("%s (%s)", at, relative(at))
	}
	table := terminal.NewTable(s.Out)
	for _, row := range [][2]string{
		{"id", string(t.ID)}, {"state", string(t.State)}, {"detail", detailOf(t)}, {"settled by", string(t.SettledBy)},
		{"operation", t.Operation}, {"key", string(t.Key)}, {"labels", pairsOf(t.Labels)}, {"params", pairsOf(t.Params)},
		{"app", string(t.App)}, {"group", string(t.Group)}, {"priority", unlessZero(strconv.Itoa(t.Priority))},
		{"cost", unlessZero(s.money(ctx)(t.Cost))}, {"cost basis", string(t.CostBasis)},
		{"retry of", string(t.RetryOf)}, {"retried by", string(t.RetriedBy)},
		{"upstream id", string(t.UpstreamID)}, {"request id", string(t.RequestID)},
		{"created", when(t.CreatedAt)}, {"settled", when(t.SettledAt)}, {"erased", when(t.ErasedAt)},
		{"next poll", when(t.NextPollAt)}, {"window closes", when(t.WindowClosesAt)},
		{"polls", strconv.Itoa(t.Polls)}, {"webhooks", strconv.Itoa(t.Webhooks)}, {"trace", string(t.TraceID)},
	} {
		if row[1] != "" {
			table.Row(row[:]...)
		}
	}
	for n, f := range t.Files {
		table.Row(fmt.Sprint("file ", n), strings.TrimSuffix(fmt.Sprintf("%s, %s: %s", nameOf(f), f.State, f.Error), ": "))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	text := section("input", t.Input) + section("result", t.Result)
	if t.ResultOmitted {
		text += "\nThe result is not text, or too large: save it with --result.\n"
	}
	_, err := fmt.Fprintln(s.Out, text)
	return err
}

func section(title string, value json.RawMessage) string {
	var indented bytes.Buffer
	if json.Indent(&indented, value, "  ", "  ") != nil || indented.String() == "null" {
		return ""
	}
	return fmt.Sprintf("\n%s\n  %s\n", title, terminal.Escape(indented.Bytes()))
}

func (s *session) writeHistory(history []api.Entry) error {
	if s.json {
		return WriteJSON(s.Out, history...)
	}
	table := terminal.NewTable(s.Out)
	table.Row("TIME", "SOURCE", "DECISION", "STATE", "BY", "SEEN")
	for _, e := range history {
		decision := string(e.Decision)
		if e.Count > 1 {
			decision += fmt.Sprintf(" (%d times)", e.Count)
		}
		table.Row(e.Time.String(), string(e.Source), decision, string(e.State), string(e.By), string(e.Seen))
	}
	return table.Flush()
}
