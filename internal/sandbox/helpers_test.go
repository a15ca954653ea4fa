package sandbox_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/gateway/gateway/internal/sandbox"
)

const hookURL = "http://receiver.test/hook"

// message is a reply or a webhook, as its reader sees it.
type message struct {
	status int
	header http.Header
	body   string
	at     time.Time
}

func (m message) get(path string) string { return gjson.Get(m.body, path).String() }

// rig is a sandbox in virtual time, with a client and a webhook receiver.
type rig struct {
	*sandbox.Sandbox
	t      *testing.T
	client *http.Client
	header http.Header // sent with each request

	mu         sync.Mutex
	hooks      []message
	hookStatus int
}

func simulate(t *testing.T, opts sandbox.Options, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, hookStatus: http.StatusOK, header: http.Header{"Authorization": {"Bearer " + sandbox.DefaultAPIKey}}}
		opts.Client = &http.Client{Transport: sandbox.Transport(http.HandlerFunc(r.receive))}
		r.Sandbox = sandbox.New(opts)
		defer r.Close()
		r.client = &http.Client{
			Transport:     sandbox.Transport(r.Sandbox),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		test(t, r)
	})
}

func (r *rig) receive(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hooks = append(r.hooks, message{header: req.Header, body: string(body), at: time.Now()})
	w.WriteHeader(r.hookStatus)
}

func (r *rig) webhooks() []message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hooks
}

func (r *rig) try(method, url, body string) (message, error) {
	if strings.HasPrefix(url, "/") {
		url = "http://sandbox.test" + url
	}
	req, err := http.NewRequestWithContext(r.t.Context(), method, url, strings.NewReader(body))
	require.NoError(r.t, err)
	req.Header = r.header.Clone()
	resp, err := r.client.Do(req)
	if err != nil {
		return message{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	return message{status: resp.StatusCode, header: resp.Header, body: string(data)}, err
}

func (r *rig) do(method, url, body string) message {
	r.t.Helper()
	m, err := r.try(method, url, body)
	require.NoError(r.t, err)
	return m
}

func (r *rig) get(url string) message        { return r.do(http.MethodGet, url, "") }
func (r *rig) post(url, body string) message { return r.do(http.MethodPost, url, body) }

// pass lets virtual time go by, and everything that fell due finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
