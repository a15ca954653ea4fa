package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/cli"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/testkit/redistest"
)

// patient is a sound configuration, whose two addresses the test holds.
type patient struct {
	file       string
	hooks, api net.Listener
	sandbox    *sandbox.Sandbox
}

func newPatient(t *testing.T) *patient {
	p := &patient{file: filepath.Join(t.TempDir(), "gateway.yaml"), sandbox: sandbox.New(sandbox.Options{})}
	t.Cleanup(p.sandbox.Close)
	vendor := httptest.NewServer(p.sandbox)
	t.Cleanup(vendor.Close)
	for _, listener := range []*net.Listener{&p.hooks, &p.api} {
		var err error
		*listener, err = listenNear(t.Context(), 0)
		require.NoError(t, err)
		t.Cleanup(func() { _ = (*listener).Close() })
	}
	require.NoError(t, os.WriteFile(p.file, fmt.Appendf(nil, `
public_url: http://%[1]s
hooks_listen: %[1]s
api_listen: %[2]s
api_tokens: [a-token-for-the-tests]
data_dir: deep/data
log_level: error
upstreams: {answers: {profile: querying, base_url: %[3]s/querying, api_key: %[4]s}}
`, p.hooks.Addr(), p.api.Addr(), vendor.URL, sandbox.DefaultAPIKey), 0o600))
	return p
}

func (p *patient) serve(t *testing.T) {
	cfg, err := config.Load(config.Flags{Config: p.file})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- serve(ctx, cfg, p.hooks, p.api, controls{}, func() { close(ready) }) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-ended)
	})
	<-ready
}

// noGateway has the API's address answered by something else.
func (p *patient) noGateway() { go func() { _ = http.Serve(p.api, http.NotFoundHandler()) }() }

func (p *patient) examine(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var out strings.Builder
	code := cli.Run(t.Context(), &commands{}, append([]string{"doctor", "--config", p.file}, args...), cli.Env{Out: &out, Err: &out})
	require.Equal(t, wantCode, code, out.String())
	assert.NotContains(t, out.String(), sandbox.DefaultAPIKey)
	return out.String()
}

func TestDoctorWithTheGatewayRunning(t *testing.T) {
	p := newPatient(t)
	p.serve(t)
	out := p.examine(t, 0)
	assert.Contains(t, out, "in use by a running gateway")
	assert.Contains(t, out, "takes the credentials")
	assert.Contains(t, out, "leads to the running gateway")

	for want, handler := range map[string]http.Handler{
		"is answered with 404": http.NotFoundHandler(),
		"redirects to /login":  http.RedirectHandler("/login", http.StatusFound),
		"cannot be reached":    http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		"leads to another gateway": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(api.GatewayIDHeader, "another")
			w.WriteHeader(http.StatusMethodNotAllowed)
		}),
	} {
		stranger := httptest.NewServer(handler)
		assert.Regexp(t, `PROBLEM +public_url: .*`+want+`.*\n +fix: `, p.examine(t, 6, "--public-url", stranger.URL))
		stranger.Close()
	}
	assert.Contains(t, p.examine(t, 6, "--api-tokens", "not-the-gateways-token"), "cannot ask the running gateway")

	p.sandbox.SetFaults(sandbox.Faults{RevokedKey: true})
	assert.Regexp(t, `"level":"problem","subject":"upstream answers".*INVALID_API_KEY.*check api_key`, p.examine(t, 6, "--json"))
	assert.Zero(t, p.sandbox.Totals().Submits)
}

func TestDoctorPointsToAProblemOfTheRunningGateway(t *testing.T) {
	p := newPatient(t)
	p.serve(t)
	const pointer = "reports a problem with an upstream"
	assert.NotContains(t, p.examine(t, 0), pointer)

	p.sandbox.SetFaults(sandbox.Faults{RevokedKey: true})
	run := func(args ...string) int {
		args = append(args, "--api", p.api.Addr().String(), "--token", "a-token-for-the-tests")
		return cli.Run(t.Context(), &commands{}, args, cli.Env{Out: io.Discard, Err: io.Discard})
	}
	require.Zero(t, run("submit", "-u", "answers", `{"taskType": "GEMINI", "payload": {"prompt": "shoes"}}`))
	require.Eventually(t, func() bool { return run("status") == 6 }, time.Minute, 20*time.Millisecond)
	assert.Contains(t, p.examine(t, 6), pointer)
}

func TestDoctorStandsInForAGatewayThatIsNotRunning(t *testing.T) {
	p := newPatient(t)
	p.noGateway()
	assert.Contains(t, p.examine(t, 6), "none could start: hooks_listen")

	require.NoError(t, p.hooks.Close())
	assert.Contains(t, p.examine(t, 0), "the doctor listened there")
	left, err := os.ReadDir(filepath.Dir(p.file))
	require.NoError(t, err)
	assert.Len(t, left, 1, "only the configuration")

	assert.Regexp(t, `PROBLEM +store: .*\n +fix: `, p.examine(t, 6, "--data-dir", filepath.Join(p.file, "data")))
}

func TestDoctorReportsABadConfiguration(t *testing.T) {
	p := newPatient(t)
	require.NoError(t, os.WriteFile(p.file, []byte("keep: 7d\npublic_ulr: x\n"), 0o600))
	assert.Regexp(t, `PROBLEM +configuration: .*gateway.yaml:2.*public_ulr`, p.examine(t, 6))
}

func TestDoctorInspectsRedis(t *testing.T) {
	server := redistest.Start(t, "--appendonly", "no", "--maxmemory-policy", "allkeys-lru")
	p := newPatient(t)
	p.serve(t)

	out := p.examine(t, 6, "--redis", server.URL())

	assert.Contains(t, out, "CONFIG SET appendonly yes")
	assert.Contains(t, out, "CONFIG SET maxmemory-policy noeviction")
}

func TestDoctorOnlyWarnsOfAReplicatedRedisWithoutAnAppendOnlyFile(t *testing.T) {
	server := redistest.Start(t, "--appendonly", "no")
	p := newPatient(t)
	p.serve(t)
	assert.Regexp(t, `PROBLEM +store: Redis has neither an append-only file nor a replica`, p.examine(t, 6, "--redis", server.URL()))

	server.StartReplica()

	assert.Regexp(t, `note +store: without the append-only file`, p.examine(t, 0, "--redis", server.URL()))
}

func TestDoctorFindsAFullRedisAndADeniedQueueWithNoGatewayRunning(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "16mb")
	p := newPatient(t)
	p.noGateway()
	require.NoError(t, p.hooks.Close())
	p.examine(t, 0, "--redis", server.URL())

	require.NoError(t, server.Client().SetRange(t.Context(), "filler", 12<<20, "x").Err())
	require.NoError(t, server.Client().Do(t.Context(), "ACL", "SETUSER", "default", "-rpoplpush").Err())
	out := p.examine(t, 6, "--redis", server.URL())

	assert.Regexp(t, "PROBLEM +store: Redis is at \\d+% of `maxmemory`", out)
	assert.Regexp(t, `PROBLEM +store: the ACL denies the job queue RPOPLPUSH on`, out)
}
