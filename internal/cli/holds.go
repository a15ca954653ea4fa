package cli

import (
	"context"
	"slices"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

// holdingCodes are the findings under which new tasks wait, perhaps until a person acts.
var holdingCodes = []diagnosis.Code{
	diagnosis.StoreLostData, diagnosis.StoreFull, diagnosis.QueueFailing, diagnosis.ArchiveSplit,
	diagnosis.PausedLosses, diagnosis.PausedRenamed, diagnosis.PausedAuth, diagnosis.PausedCredit,
	diagnosis.PausedUnavailable, diagnosis.PausedUnknown, diagnosis.PausedOperator,
}

// noteHolds says why tasks that were just stored are not being sent. Their own reason does not say what to do.
func (s *session) noteHolds(ctx context.Context, upstreams map[string]bool) {
	findings, _ := s.client.Findings(ctx) // a submit does not depend on the diagnosis
	for _, f := range findings {
		if slices.Contains(holdingCodes, f.Code) && (f.Upstream == "" || upstreams[string(f.Upstream)]) {
			s.notef("Stored, but sending is held by %s: %s\nWhat to do: %s", f.Code, terminal.Line(f.Message), terminal.Line(f.Fix))
		}
	}
}

// noteMissingFiles names the tasks that are not sent until they are given a file.
func (s *session) noteMissingFiles(tasks taskList) error {
	return tasks(func(t api.Task) error {
		if task.Reason(t.Reason) == task.NeedsFile {
			s.notef("%s waits for its file: see --file", t.ID)
		}
		return nil
	})
}
