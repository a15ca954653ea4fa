package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/testkit/redistest"
)

const retriesOnce = "retry: {max: 1}, " + pollNever

// failAfterCopy has n tasks under way while the store is copied. They then fail, and their retries fail too.
func (s *site) failAfterCopy(n int, copyStore func()) {
	s.sandbox.SetFaults(sandbox.Faults{FailTasks: 1, UnreachableWebhooks: true})
	s.submit(s.requests(0, n))
	s.awaitAccepted(n)
	copyStore()
	s.sandbox.SetFaults(sandbox.Faults{FailTasks: 1})
	s.awaitFinal(2 * n)
}

// requireRetriesHeld lets the restored tasks fail again.
func (s *site) requireRetriesHeld(n int) {
	s.command(0, "poll", "--upstream", querying)
	until(s.t, "the retries are held", func() bool { return s.count(waiting) == n })
	assert.Contains(s.t, s.awaitFinding(diagnosis.Restored).Message, fmt.Sprint(n, " restored tasks"))
	require.Equal(s.t, 2*n, s.sandbox.Totals().Runs)

	s.command(0, "resume", querying)
	s.awaitFinal(2 * n)
	assert.Equal(s.t, 3*n, s.sandbox.Totals().Runs, "the operator has had them sent")
}

func TestImportBuysNoRetryAgain(t *testing.T) {
	long(t)
	s := newSite(t, options{redis: redistest.Start(t).URL(), settings: retriesOnce})
	gateway := s.start()
	s.failAfterCopy(20, func() { s.command(0, "export", "backup.jsonl") })
	gateway.stop()

	s.env = []string{"GATEWAY_REDIS=" + redistest.Start(t).URL()}
	s.command(0, "import", "backup.jsonl")
	s.start()

	s.requireRetriesHeld(20)
}

func TestRedisThatGoesBackBuysNoRetryAgain(t *testing.T) {
	long(t)
	server := redistest.Start(t, "--appendonly", "no")
	s := newSite(t, options{redis: server.URL(), settings: retriesOnce, more: "allow_unsafe_redis: true\n"})
	s.start()
	s.failAfterCopy(20, func() { require.NoError(t, server.Client().Save(t.Context()).Err()) })

	server.Restart()
	s.awaitFinding(diagnosis.StoreLostData)

	s.requireRetriesHeld(20)
}
