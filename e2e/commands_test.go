package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/testkit/redistest"
)

func TestBadSettingsStopStartUpWithTheirCause(t *testing.T) {
	t.Parallel()
	const good = "upstreams:\n  answers: {profile: querying, api_key: k, base_url: 'http://127.0.0.1:1'}\n"
	taken := strings.TrimPrefix(newBalancer(t).URL, "http://")
	for name, c := range map[string]struct {
		file, env string
		want      []string
	}{
		"nothing at all":      {want: []string{"QUERYING_API_KEY", "gateway demo"}},
		"an unknown key":      {file: good + "kep: 1d\n", want: []string{"gateway.yaml:3", `"kep"`, `"keep"`}},
		"an unset variable":   {file: good + "redis: ${NO_SUCH}\n", want: []string{"gateway.yaml:3", "NO_SUCH"}},
		"an unknown profile":  {file: strings.Replace(good, "querying", "queryng", 1), want: []string{"queryng", "querying"}},
		"a needless secret":   {file: strings.Replace(good, "k,", "k, webhook_secrets: [s],", 1), want: []string{"gateway.yaml:2", "webhook_secrets"}},
		"a bad duration":      {file: good, env: "GATEWAY_KEEP=soon", want: []string{"GATEWAY_KEEP"}},
		"no token":            {file: good, env: "GATEWAY_API_LISTEN=:0", want: []string{"api_tokens"}},
		"a port in use":       {file: good, env: "GATEWAY_HOOKS_LISTEN=" + taken, want: []string{"hooks_listen", taken}},
		"a bad Redis URL":     {file: good, env: "GATEWAY_REDIS=127.0.0.1:1", want: []string{"redis://"}},
		"a file for data_dir": {file: good, env: "GATEWAY_DATA_DIR=gateway.yaml", want: []string{"gateway.yaml", "not a directory"}},
		"a bad exporter":      {file: good, env: "OTEL_TRACES_EXPORTER=zipkin", want: []string{"OTEL_TRACES_EXPORTER", "otlp"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if c.file != "" {
				require.NoError(t, os.WriteFile(filepath.Join(dir, "gateway.yaml"), []byte(c.file), 0o600))
			}
			p := launch(t, dir, strings.Fields("GATEWAY_HOOKS_LISTEN=127.0.0.1:0 GATEWAY_API_LISTEN=127.0.0.1:0 "+c.env), binary, "serve")
			assert.Equal(t, 1, p.exitCode())
			for _, want := range c.want {
				assert.Contains(t, p.output(), want)
			}
		})
	}
}

func TestMovingFromTheEmbeddedStoreToRedis(t *testing.T) {
	long(t)
	server, app := redistest.Start(t), newSubscriber(t, "1s")
	app.down.Store(true)
	s := newSite(t, options{upstreams: []string{querying, cloro}, settings: pollNever, subscriber: app})
	gateway := s.start()

	// Ten tasks that a consumer has seen, ten that it has not, and ten still open.
	tasks := s.submit(s.requests(0, 10))
	s.awaitFinal(10)
	seen, cursor := s.events("")
	tasks = append(tasks, s.submit(s.requests(10, 10))...)
	s.awaitFinal(20)
	s.sandbox.SetFaults(unreachable)
	tasks = append(tasks, s.submit(s.requests(20, 10))...)
	s.awaitAccepted(10)

	for _, args := range [][]string{{"export", "backup.jsonl"}, {"serve"}} {
		locked := s.run(args...)
		assert.Equal(t, 1, locked.exitCode(), "a second process got into data_dir")
		assert.Contains(t, locked.output(), "another gateway is using")
	}
	gateway.stop()
	require.Zero(t, s.run("export", "backup.jsonl").exitCode())
	file, err := os.Stat(filepath.Join(s.dir, "backup.jsonl"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), file.Mode())
	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "data")))

	s.env = []string{"GATEWAY_REDIS=" + server.URL()}
	imported := s.run("import", "backup.jsonl")
	require.Zero(t, imported.exitCode())
	assert.Contains(t, imported.output(), "imported 30 tasks and 20 events")
	s.start()
	s.sandbox.SetFaults(sandbox.Faults{})
	app.down.Store(false)

	ended := s.audit(tasks)
	assert.Equal(t, map[task.Source]int{task.FromWebhook: 30}, settlers(ended), "the old callback URLs work")
	unseen, _ := s.events(cursor)
	auditEvents(t, "the consumer", append(seen, unseen...), ended)
	s.awaitDeliveries()
	auditEvents(t, "the subscriber", app.received(), ended)
}

func TestTheDemoChecksOutAndLeavesNothing(t *testing.T) {
	long(t)
	if underRace() {
		t.Skip("cmd/gateway runs the demo under the race detector")
	}
	dir := t.TempDir()
	demo := launch(t, dir, nil, binary, "demo", "--exit")
	require.Zero(t, demo.exitCode())
	for _, line := range []string{`by webhook +[1-9]`, `rescued by poll +[1-9]`, `lost +0\s`, `run twice +0\s`} {
		assert.Regexp(t, line, demo.output())
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAnExportThatLacksFilesDoesNotReplaceTheLastBackup(t *testing.T) {
	long(t)
	s := newSite(t, options{upstreams: []string{replicate}})
	gateway := s.start()
	s.command(0, "submit", "-u", replicate, "--bare", "--save", "out",
		`{"version": "v", "input": {"prompt": "p", "sandbox": {"files": 1}}}`)
	gateway.stop()
	size := func(name string) int64 {
		file, err := os.Stat(filepath.Join(s.dir, name))
		require.NoError(t, err)
		return file.Size()
	}
	s.command(0, "export", "backup.jsonl")
	whole := size("backup.jsonl")
	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "data", "blobs", replicate)))

	assert.Contains(t, s.command(1, "export", "backup.jsonl"), "the rest is in backup.jsonl.partial")
	assert.Equal(t, whole, size("backup.jsonl"))
	assert.Less(t, size("backup.jsonl.partial"), whole)

	s.command(0, "export", "backup.jsonl", "--partial")
	assert.Less(t, size("backup.jsonl"), whole)
}
