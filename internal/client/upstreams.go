package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/api"
)

func upstreamPath(name, rest string) string { return "/upstreams/" + url.PathEscape(name) + rest }

// Upstreams returns how each upstream stands, by name.
func (c *Client) Upstreams(ctx context.Context) ([]api.Upstream, error) {
	reply, err := call[api.UpstreamList](ctx, c, request{method: http.MethodGet, path: "/upstreams"})
	return reply.Upstreams, err
}

// Upstream returns how one upstream stands.
func (c *Client) Upstream(ctx context.Context, name string) (api.Upstream, error) {
	return call[api.Upstream](ctx, c, request{method: http.MethodGet, path: upstreamPath(name, "")})
}

// Pause stops an upstream's submits.
func (c *Client) Pause(ctx context.Context, upstream string) (api.Upstream, error) {
	return call[api.Upstream](ctx, c, request{method: http.MethodPost, path: upstreamPath(upstream, "/pause")})
}

// Resume undoes Pause, and has every other pause probed now.
func (c *Client) Resume(ctx context.Context, upstream string) (api.Upstream, error) {
	return call[api.Upstream](ctx, c, request{method: http.MethodPost, path: upstreamPath(upstream, "/resume")})
}

// Drop removes every task of an upstream that is no longer configured.
func (c *Client) Drop(ctx context.Context, upstream string) (api.Bulk, error) {
	return c.bulk(ctx, upstreamPath(upstream, "/drop"), nil)
}

// Findings returns what is wrong, gravest first.
func (c *Client) Findings(ctx context.Context) ([]api.Finding, error) {
	reply, err := call[api.FindingList](ctx, c, request{method: http.MethodGet, path: "/findings"})
	return reply.Findings, err
}
