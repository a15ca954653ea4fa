package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/testkit/redistest"
)

func TestTheStoreIsFoundFromAnotherDirectory(t *testing.T) {
	long(t)
	s := newSite(t, options{upstreams: []string{querying}})
	gateway := s.start()
	assert.Regexp(t, `made a new, empty store.* data_dir=`+regexp.QuoteMeta(filepath.Join(s.dir, "data")), gateway.output())
	s.submit(s.requests(0, 5))
	s.awaitFinal(5)
	gateway.stop()

	elsewhere, file := t.TempDir(), filepath.Join(s.dir, "gateway.yaml")
	run := func(args ...string) *process {
		return launch(t, elsewhere, nil, binary, append(args, "--config", file)...)
	}
	exported := run("export", "backup.jsonl")
	require.Zero(t, exported.exitCode())
	assert.Contains(t, exported.output(), "exported 5 tasks")
	assert.Contains(t, exported.output(), "(store: "+filepath.Join(s.dir, "data")+")")
	moved := run("serve", "--hooks-listen=127.0.0.1:0", "--api-listen=127.0.0.1:0")
	moved.awaitOutput(`(?s)data_dir=` + regexp.QuoteMeta(filepath.Join(s.dir, "data")) + ` new=false.*gateway is ready`)
	assert.NotContains(t, moved.output(), "made a new")
	moved.stop()

	require.NoError(t, os.CopyFS(filepath.Join(elsewhere, "data"), os.DirFS(filepath.Join(s.dir, "data"))))
	for _, args := range [][]string{{"serve", "--hooks-listen=127.0.0.1:0", "--api-listen=127.0.0.1:0"}, {"doctor"}, {"export"}, {"import", "backup.jsonl"}} {
		refused := run(args...)
		assert.NotZero(t, refused.exitCode(), args[0])
		assert.Contains(t, refused.output(), "Set data_dir", args[0])
	}
}

func TestAnImportFillsNoStoreThatWasNotMeant(t *testing.T) {
	long(t)
	s := newSite(t, options{upstreams: []string{querying}})
	gateway := s.start()
	s.submit(s.requests(0, 1))
	s.awaitFinal(1)
	gateway.stop()
	s.command(0, "export", "backup.jsonl")

	withKey, elsewhere := []string{"QUERYING_API_KEY=some-key"}, t.TempDir()
	importThere := func(code int, env []string, flags ...string) string {
		p := launch(t, elsewhere, env, binary, append([]string{"import", filepath.Join(s.dir, "backup.jsonl")}, flags...)...)
		assert.Equal(t, code, p.exitCode(), p.output())
		return p.output()
	}
	assert.Regexp(t, `say which store to fill.* give --data-dir /`, importThere(1, nil))
	assert.Contains(t, importThere(1, withKey), "say which store to fill")
	own, err := os.ReadFile(filepath.Join(s.dir, "gateway.yaml"))
	require.NoError(t, err)
	for _, stray := range [][]byte{[]byte("data_dir: other"), own} {
		require.NoError(t, os.WriteFile(filepath.Join(elsewhere, "gateway.yaml"), stray, 0o600))
		assert.Contains(t, importThere(1, nil), "give --config gateway.yaml")
	}
	left, err := os.ReadDir(elsewhere)
	require.NoError(t, err)
	assert.Len(t, left, 1, "no store was made")

	assert.Contains(t, importThere(0, nil, "--config=gateway.yaml"), "(store: "+filepath.Join(elsewhere, "data")+")")
}

func TestAddingRedisStopsStartUpUntilTheTasksHaveMoved(t *testing.T) {
	long(t)
	onRedis := []string{"GATEWAY_REDIS=" + redistest.Start(t).URL()}
	s := newSite(t, options{upstreams: []string{querying}})
	gateway := s.start()
	tasks := s.submit(s.requests(0, 5))
	s.awaitFinal(5)
	gateway.stop()
	s.command(0, "export", "early.jsonl")
	gateway = s.start()
	tasks = append(tasks, s.submit(s.requests(5, 5))...)
	s.awaitFinal(10)
	gateway.stop()

	s.env = onRedis
	assert.Contains(t, s.command(1, "serve"), "has not imported")
	assert.Contains(t, s.command(6, "doctor"), "has not imported")
	s.command(0, "import", "early.jsonl")
	refusal := s.command(1, "serve")
	steps := regexp.MustCompile("`gateway (.*?)`").FindAllStringSubmatch(refusal, -1)
	require.Len(t, steps, 2, "the early export lacks five tasks")
	for _, step := range steps {
		s.command(0, strings.Fields(step[1])...)
	}

	s.start()
	for i, again := range s.submit(s.requests(0, 10)) {
		assert.Equal(t, tasks[i].ID, again.ID)
	}
	s.audit(tasks)
}

func TestAnExportThatWouldLeaveOutTheArchiveKeepsTheLastBackup(t *testing.T) {
	long(t)
	s := newSite(t, options{upstreams: []string{querying}})
	file := filepath.Join(s.dir, "gateway.yaml")
	require.NoError(t, os.WriteFile(file, []byte(readFile(t, file)+"\narchive: {after: 1s}\n"), 0o600))
	gateway := s.start()
	s.submit(s.requests(0, 5))
	until(t, "the store names its archive", func() bool {
		return strings.Contains(readFile(t, filepath.Join(s.dir, "data", "journal.jsonl")), `"archive":`)
	})
	gateway.stop()
	s.command(0, "export", "backup.jsonl")
	whole := readFile(t, filepath.Join(s.dir, "backup.jsonl"))

	require.NoError(t, os.Remove(filepath.Join(s.dir, "data", "archive.db")))
	assert.Contains(t, s.command(1, "export", "backup.jsonl"), "--partial")
	assert.Equal(t, whole, readFile(t, filepath.Join(s.dir, "backup.jsonl")))
	s.command(0, "export", "rest.jsonl", "--partial")
}

func TestAConfigurationThatHasMovedMakesNoSecondStoreForItsAccount(t *testing.T) {
	long(t)
	for name, o := range map[string]options{"embedded": {}, "redis": {redis: redistest.Start(t).URL()}} {
		o.upstreams = []string{querying}
		s := newSite(t, o)
		s.buyAndStop(0, 1)
		first, elsewhere := filepath.Join(s.dir, "data"), t.TempDir()
		text := regexp.MustCompile(`(?m)^redis:.*`).ReplaceAllString(readFile(t, filepath.Join(s.dir, "gateway.yaml")), "")
		require.NoError(t, os.WriteFile(filepath.Join(elsewhere, "gateway.yaml"), []byte(text), 0o600))
		run := func(args ...string) *process {
			return launch(t, elsewhere, []string{"HOME=" + s.dir}, binary, append(args, "--hooks-listen=127.0.0.1:0", "--api-listen=127.0.0.1:0")...)
		}

		for _, command := range []string{"serve", "doctor"} {
			refused := run(command)
			refused.awaitOutput(`(gateway is ready|would buy their keys again)`)
			require.Contains(t, refused.output(), cmp.Or(o.redis, first), name)
			assert.NotZero(t, refused.exitCode(), name)
		}
		assert.NoDirExists(t, filepath.Join(elsewhere, "data"))

		second := run("serve", "--data-dir", filepath.Join(elsewhere, "data"))
		second.awaitOutput(`gateway is ready`)
		second.stop()
		run("serve").awaitOutput(`gateway is ready`)
	}
}

func TestAnEmptyRedisDoesNotTakeOverAnAccountUnnoticed(t *testing.T) {
	long(t)
	first, second := redistest.Start(t).URL(), redistest.Start(t).URL()
	s := newSite(t, options{upstreams: []string{replicate}})
	s.buyAndStop(0, 1, "--data-dir=elsewhere")

	assert.Contains(t, s.command(1, "serve", "--redis="+first), "has not imported")

	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "elsewhere")))
	s.buyAndStop(1, 1, "--redis="+first)
	s.start("--redis=" + second)
	s.submit(s.requests(1, 1))
	s.awaitFinding(diagnosis.StoreLostData)
	assert.Equal(t, 2, s.sandbox.Totals().Runs)
}
