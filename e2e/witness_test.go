package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/testkit/redistest"
)

// buyAndStop runs an instance until n more tasks have ended.
func (s *site) buyAndStop(first, n int, flags ...string) {
	gateway := s.start(flags...)
	for _, bought := range s.submit(s.requests(first, n)) {
		s.awaitTask(bought.ID)
	}
	gateway.stop()
}

func TestRedisThatIsEmptiedBetweenRunsBuysNothingUntilResumed(t *testing.T) {
	long(t)
	server := redistest.Start(t)
	s := newSite(t, options{redis: server.URL(), upstreams: []string{replicate}})
	s.buyAndStop(0, 3, "--data-dir=second")
	s.buyAndStop(3, 2)
	require.NoError(t, server.Client().FlushAll(t.Context()).Err())

	gateway := s.start()
	s.submit(s.requests(0, 5))
	assert.Contains(t, s.awaitFinding(diagnosis.StoreLostData).Message, "came back empty")
	assert.Equal(t, 5, s.sandbox.Totals().Runs)

	s.command(0, "resume", replicate)
	s.awaitFinal(5)
	gateway.stop()
	s.buyAndStop(5, 1)
	s.buyAndStop(6, 1, "--data-dir=second") // its witness is older than the loss that was reported
}

func TestRedisThatGoesBackBetweenRunsIsReported(t *testing.T) {
	long(t)
	server := redistest.Start(t, "--appendonly", "no")
	s := newSite(t, options{redis: server.URL(), more: allowUnsafe})
	s.buyAndStop(0, 2)
	require.NoError(t, server.Client().Save(t.Context()).Err())
	s.buyAndStop(2, 2)
	server.Restart()

	s.start()

	assert.Contains(t, s.awaitFinding(diagnosis.StoreLostData).Message, "older state")
}

func TestTheArchiveShowsThatRedisWasEmptiedWhereThereIsNoWitness(t *testing.T) {
	long(t)
	server, dir := redistest.Start(t), filepath.ToSlash(t.TempDir())
	s := newSite(t, options{redis: server.URL(), more: "archive: {database: 'sqlite://" + dir + "/a.db', blobs: 'file://" + dir + "/blobs', after: 1s}\n"})
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "data"), nil, 0o600)) // so that no witness can be written
	gateway := s.start()
	id := s.submit(s.requests(0, 1))[0].ID
	until(t, "the task has moved", func() bool { return len(server.Client().Keys(t.Context(), "gw:*"+id.Serial()).Val()) == 0 })
	gateway.stop()
	s.buyAndStop(1, 1)
	require.NoError(t, server.Client().FlushAll(t.Context()).Err())

	gateway = s.start()

	assert.Contains(t, s.awaitFinding(diagnosis.StoreLostData).Message, "the archive has task")
	s.command(0, "resume", querying)
	gateway.stop()
	s.buyAndStop(2, 1)
}

func TestAnImportIntoAnEmptiedRedisIsNoLoss(t *testing.T) {
	long(t)
	server := redistest.Start(t)
	s := newSite(t, options{redis: server.URL()})
	s.buyAndStop(0, 3)
	s.command(0, "export", "backup.jsonl")
	require.NoError(t, server.Client().FlushAll(t.Context()).Err())

	s.command(0, "import", "backup.jsonl", "--data-dir=elsewhere")

	s.buyAndStop(3, 1)
}

func TestDroppingRedisDoesNotFallBackOnTheEarlierEmbeddedStore(t *testing.T) {
	long(t)
	url := redistest.Start(t).URL()
	s := newSite(t, options{upstreams: []string{replicate}})
	s.buyAndStop(0, 1)
	s.command(0, "export", "tasks.jsonl")
	s.command(0, "import", "tasks.jsonl", "--resume", "--redis="+url)
	s.buyAndStop(1, 1, "--redis="+url)

	assert.Contains(t, s.command(1, "serve"), "tasks are in "+url)
}

func TestDroppingRedisStopsStartUpUntilTheTasksHaveMoved(t *testing.T) {
	long(t)
	url := redistest.Start(t).URL()
	s := newSite(t, options{upstreams: []string{replicate}})
	s.buyAndStop(0, 3, "--redis="+url)

	assert.Contains(t, s.command(6, "doctor"), "set redis again")
	assert.Contains(t, s.command(1, "serve"), "tasks are in "+url)

	for _, step := range []string{"export tasks.jsonl --redis " + url, "import tasks.jsonl --resume --config gateway.yaml"} {
		s.command(0, strings.Fields(step)...)
	}
	s.buyAndStop(0, 3)
	assert.Equal(t, 3, s.sandbox.Totals().Runs)
}
