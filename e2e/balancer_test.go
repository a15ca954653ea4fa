package e2e

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// balancer deals requests to its backends in turn. Its address outlives theirs.
type balancer struct {
	*httptest.Server

	mu       sync.Mutex
	backends []*url.URL
	turn     int
	statuses map[int]int
}

func newBalancer(t *testing.T) *balancer {
	b := &balancer{statuses: map[int]int{}}
	proxy := httputil.ReverseProxy{
		Transport: web.Transport, ErrorLog: log.New(io.Discard, "", 0),
		ModifyResponse: func(resp *http.Response) error {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.statuses[resp.StatusCode]++
			return nil
		},
	}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		backend := b.next()
		if backend == nil {
			http.Error(w, "no instance is up", http.StatusBadGateway)
			return
		}
		proxy := proxy
		proxy.Rewrite = func(r *httputil.ProxyRequest) { r.SetURL(backend) }
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(b.Close)
	return b
}

func (b *balancer) next() *url.URL {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backends) == 0 {
		return nil
	}
	b.turn++
	return b.backends[b.turn%len(b.backends)]
}

func (b *balancer) add(t *testing.T, address string) {
	backend, err := url.Parse(address)
	require.NoError(t, err)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = append(b.backends, backend)
}

func (b *balancer) remove(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = slices.DeleteFunc(b.backends, func(backend *url.URL) bool { return backend.String() == address })
}

// answered returns how often a backend has answered with the status.
func (b *balancer) answered(status int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.statuses[status]
}
