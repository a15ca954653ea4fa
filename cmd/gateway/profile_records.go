package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream/profile"
)

// recoveredBy says what each kind of evidence does for a task whose reply was lost.
var recoveredBy = map[task.Evidence]string{
	task.ByHint:         "candidates for a person to choose from",
	task.ByContents:     "by its size and time, and then by its tag, in the ids of its results",
	task.ByInput:        "by its whole input and its time",
	task.ByInspectedTag: "by its tag, in a poll of each listed job",
	task.ByListedTag:    "by its tag, in the list",
}

// testList prints the jobs in a saved page. It fails if none of them has a time, by which every search goes.
func testList(out io.Writer, p *profile.Profile, sample profile.Sample) error {
	e, err := p.ExplainList(sample)
	if err != nil {
		return err
	}
	row := func(name, value string) { fmt.Fprintf(out, "%-10s %s\n", name, value) }
	for _, job := range e.Jobs {
		row("job", describeJob(job))
	}
	if len(e.Jobs) == 0 {
		row("job", "none")
	}
	if e.Skipped > 0 {
		row("skipped", fmt.Sprintf("%d, by list.only", e.Skipped))
	}
	for _, lack := range e.Lacks {
		row("note", lack)
	}
	if e.Next == "" {
		row("page", "it is the last")
	} else {
		row("fetch", e.Next)
	}
	row("recovery", recoveredBy[e.Evidence])
	if len(e.Jobs) > 0 && !slices.ContainsFunc(e.Jobs, func(job task.ListedJob) bool { return job.CreatedAt != 0 }) {
		return errors.New("no job has a time of creation that can be read; check job.created")
	}
	return nil
}

func describeJob(job task.ListedJob) string {
	parts := []string{job.ID}
	add := func(known bool, format string, value any) {
		if known {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(job.CreatedAt != 0, "%s", job.CreatedAt)
	add(job.State != "", "%s", job.State)
	add(job.State == "" && job.Status != "", "status=%q", job.Status)
	add(job.Tag != task.Tag{}, "tag=%s", job.Tag)
	add(job.Outside && job.Tag == task.Tag{}, "%s", "outside")
	add(job.Kind != "", "kind=%q", job.Kind)
	add(job.Digest != task.Digest{}, "input=%x", job.Digest[:4])
	add(job.Size != 0, "size=%d", job.Size)
	add(job.Hint != "", "hint=%q", job.Hint)
	add(job.Cost != nil, "cost=%s", job.Cost)
	return strings.Join(parts, "  ")
}

func testBalance(out io.Writer, p *profile.Profile, sample profile.Sample) error {
	amount, err := p.ExplainBalance(sample)
	if err == nil {
		fmt.Fprintf(out, "%-10s %s\n", "balance", amount)
	}
	return err
}
