package profile_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/testkit/gatewaytest"
)

// batchForms submits the requests of an Anthropic batch in each way that there is.
var batchForms = map[string]func(w world, lines string) task.ID{
	"file": func(w world, lines string) task.ID { return w.submitFile(w.fileRequest, lines).ID },
	"inline": func(w world, lines string) task.ID {
		return w.Submit(`{"input":{"requests":[` + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",") + `]}}`).ID
	},
}

// keepingLastSubmit notes the body of each POST.
func keepingLastSubmit(body *atomic.Value) gatewaytest.Options {
	return gatewaytest.Options{Intercept: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				sent, _ := io.ReadAll(r.Body)
				body.Store(string(sent))
				r.Body = io.NopCloser(bytes.NewReader(sent))
			}
			next.ServeHTTP(w, r)
		})
	}}
}

func customIDs(lines string) (ids []string) {
	for _, id := range gjson.Get(lines, "..#.custom_id").Array() {
		ids = append(ids, id.Str)
	}
	slices.Sort(ids)
	return ids
}

func TestOneIDOfABatchIsTaggedAndTheCallerNeverSeesIt(t *testing.T) {
	fits, full := strings.Repeat("a", 48), strings.Repeat("b", 49)
	for _, c := range []struct {
		ids  []string
		sent string
	}{
		{[]string{"a", "b"}, `["a+tag","b"]`},
		{[]string{full, fits, "c"}, fmt.Sprintf(`[%q,"%s+tag","c"]`, full, fits)},
		{[]string{full}, fmt.Sprintf(`[%q]`, full)},
	} {
		for form, submit := range batchForms {
			var body atomic.Value
			run(t, "anthropic-batch", keepingLastSubmit(&body), func(t *testing.T, w world) {
				id := w.ends(submit(w, requestLines("", c.ids...)), task.Succeeded).ID

				sent := gjson.Get(body.Load().(string), "requests.#.custom_id").Raw
				assert.Equal(t, c.sent, regexp.MustCompile(`-gwtag[0-9a-f]{10}`).ReplaceAllString(sent, "+tag"), form)
				assert.ElementsMatch(t, c.ids, customIDs(w.part(id, "result")), form)
				assert.NotContains(t, w.Do(http.MethodGet, "/v1/tasks/"+string(id), "").Body, "gwtag", form)
			})
		}
	}
}

func TestTheTagDoesNotHideARepeatedID(t *testing.T) {
	for form, submit := range batchForms {
		run(t, "anthropic-batch", gatewaytest.Options{}, func(t *testing.T, w world) {
			assert.Contains(t, w.ends(submit(w, requestLines("", "a", "b", "a")), task.Failed).Error.Message, "earlier request", form)
			assert.Zero(t, w.Sandbox.Totals().Runs)
		})
	}
}

func TestATrackedBatchLosesItsSendersTagToo(t *testing.T) {
	var body atomic.Value
	run(t, "anthropic-batch", keepingLastSubmit(&body), func(t *testing.T, w world) {
		w.submitFile(w.fileRequest, requestLines(`"lose_reply":true,"duration":"1h"`, "a", "b"))
		time.Sleep(time.Minute)
		require.Contains(t, body.Load(), "gwtag")

		id := w.Submit(fmt.Sprintf(`{"upstream_id":%q}`, w.onlyRun().ID)).ID
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"a", "b"}, customIDs(w.part(w.ends(id, task.Succeeded).ID, "result")))
	})
}

func TestALostResultFileLosesTheTagWhenItComesAfterAll(t *testing.T) {
	var back atomic.Bool
	o := priced("anthropic-batch", "window: 1h")
	o.Intercept = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/results") && !back.Load() {
				w.WriteHeader(http.StatusGone)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	run(t, "anthropic-batch", o, func(t *testing.T, w world) {
		id := w.submitFile(w.fileRequest, requestLines(`"fail":true,"partial":true`, "a", "b")).ID
		require.Equal(t, task.FileLost, w.ends(id, task.Failed).Files[0].State)

		back.Store(true)
		w.Do(http.MethodPost, "/v1/tasks/"+string(id)+"/poll", "")
		w.requireKept(id, 1)
		assert.Equal(t, []string{"a", "b"}, customIDs(w.part(id, "files/0")))
	})
}
