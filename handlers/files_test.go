package handlers_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	gt "github.com/gateway/gateway/internal/testkit/gatewaytest"
)

const withImages = "  images: {profile: replicate, base_url: " + gt.LocalSandboxURL + "/replicate, api_key: " + sandbox.DefaultAPIKey + "}\n"

func TestAFileIsServedAsHTTPHasIt(t *testing.T) {
	runChecked(t, gt.Options{Config: "upstreams:\n" + withImages}, func(t *testing.T, g *gt.Gateway) {
		id := g.Submit(`{"input": {"version": "v", "input": {"sandbox": {"files": 1, "file_size": 100}}}}`).ID
		files := "/v1/tasks/" + string(id) + "/files/"
		require.Contains(t, g.Do(http.MethodGet, files+"0", "").Body, api.NoResult)

		whole := g.Do(http.MethodGet, files+"0?wait", "")
		require.Len(t, whole.Body, 100)
		require.Equal(t, strconv.Quote(string(g.Get(id).Files[0].SHA256)), whole.Header.Get("ETag"))
		require.Equal(t, "inline; filename=out-0.bin", whole.Header.Get("Content-Disposition"))
		require.Equal(t, "nosniff", whole.Header.Get("X-Content-Type-Options"))
		require.Equal(t, whole.Body[90:], g.Do(http.MethodGet, files+"0", "", "Range", "bytes=-10").Body)
		require.Equal(t, whole.Body, g.Do(http.MethodGet, files+"0", "", "Range", "bytes=0-0,2-2").Body)
		require.Equal(t, http.StatusRequestedRangeNotSatisfiable, g.Do(http.MethodGet, files+"0", "", "Range", "bytes=100-").Status)
		require.Equal(t, http.StatusNotModified, g.Do(http.MethodGet, files+"0", "", "If-None-Match", whole.Header.Get("ETag")).Status)
		for _, n := range []string{"1", "-1", "first", "99999999999999999999"} {
			require.Equal(t, http.StatusNotFound, g.Do(http.MethodGet, files+n+"?wait", "").Status, n)
		}
	})
}

func TestThePageThatCameInPlaceOfAFileIsOnlyForTheTasksOwner(t *testing.T) {
	const page = "<html><title>Bad gateway</title></html>"
	o := gt.Options{Config: appsConfig, Intercept: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/out-0.png") {
				_, _ = io.WriteString(w, page)
				return
			}
			next.ServeHTTP(w, r)
		})
	}}
	runChecked(t, o, func(t *testing.T, g *gt.Gateway) {
		path := taskPath(g.Await(as(g, reportsToken).Submit(fixtureTasks["{linked}"]).ID).ID) + "/files/0/reply"
		g.Until("the page has come", func() bool { return g.Do(http.MethodGet, path, "").Status == http.StatusOK })

		reply := g.Do(http.MethodGet, path, "")
		require.Equal(t, page, reply.Body)
		require.Contains(t, reply.Header.Get("Content-Security-Policy"), "sandbox")
		refused(t, as(g, billingToken).Do(http.MethodGet, path, ""), api.NotFound, "no such task")
	})
}
