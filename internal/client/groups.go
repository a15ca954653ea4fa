package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

func groupRequest(method string, id task.GroupID, rest string) request {
	return request{method: method, path: "/groups/" + url.PathEscape(id.Name) + rest, query: Filter{App: id.App}.query()}
}

// Group returns a group, after waiting up to that long for it to complete. Without an
// application it is the caller's own.
func (c *Client) Group(ctx context.Context, id task.GroupID, wait time.Duration) (api.Group, error) {
	r := groupRequest(http.MethodGet, id, "")
	r.wait = wait
	return call[api.Group](ctx, c, r)
}

// CloseGroup says that a group gets no more tasks.
func (c *Client) CloseGroup(ctx context.Context, id task.GroupID) (api.Group, error) {
	return call[api.Group](ctx, c, groupRequest(http.MethodPost, id, "/close"))
}

// OpenGroup lets a group take tasks again.
func (c *Client) OpenGroup(ctx context.Context, id task.GroupID) (api.Group, error) {
	return call[api.Group](ctx, c, groupRequest(http.MethodPost, id, "/open"))
}

// Groups returns up to api.MaxBatch of the newest groups.
func (c *Client) Groups(ctx context.Context, app string, limit int) (api.GroupList, error) {
	query := Filter{App: app}.query()
	query.Set("limit", strconv.Itoa(limit))
	return call[api.GroupList](ctx, c, request{method: http.MethodGet, path: "/groups", query: query})
}

// Breakdown returns the counts and cost of the tasks that f selects, by something such as label:customer.
func (c *Client) Breakdown(ctx context.Context, f Filter, by string) ([]api.Share, error) {
	query := f.query()
	query.Set("by", by)
	reply, err := call[api.Counts](ctx, c, request{method: http.MethodGet, path: "/tasks/counts", query: query})
	return reply.Breakdown, err
}

// Costs returns a report from the ledger. by names its dimensions, with commas, and an empty model selects all.
func (c *Client) Costs(ctx context.Context, f Filter, model, by string) (api.Costs, error) {
	query := f.query()
	if query.Set("by", by); model != "" {
		query.Set("model", model)
	}
	return call[api.Costs](ctx, c, request{method: http.MethodGet, path: "/costs", query: query})
}

// Currency returns the label for amounts. It is empty if none is configured, or if the gateway cannot
// be asked, since an amount is worth showing without it.
func (c *Client) Currency(ctx context.Context) string {
	list, _ := call[api.BudgetList](ctx, c, request{method: http.MethodGet, path: "/budgets"})
	return string(list.Currency)
}
