package profile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

func digestOf(input string) task.Digest {
	digest, _ := inputDigest([]byte(input), pattern{})
	return digest
}

// The samples follow the shapes in the vendors' references, and not the sandbox's.
func TestVendorsListsAreRead(t *testing.T) {
	const serial, tag = "01JB8Z6Y5W4V3T2S1R0QPNMKJH", "gwtag-01jb8z6y5w4v3t2s1r0qpnmkjh-1"
	created, tagged := task.At(time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)), task.Tag{Serial: serial, Resubmits: 1}
	for name, c := range map[string]struct {
		page string
		want task.ListedJob
		next string
	}{
		"replicate": {
			`{"previous":null,"next":"https://api.replicate.com/v1/predictions?cursor=cD0y","results":[{"id":"j","model":"acme/fox",
			"version":"dp-4d0bcc010b3049749a251855f12800be","input":{"prompt":"\u003cp\u003e","seed":7},"output":["https://replicate.delivery/a.png"],
			"source":"web","status":"succeeded","data_removed":false,"created_at":"2026-03-04T05:06:07.000123Z"}]}`,
			task.ListedJob{Status: "succeeded", State: task.Succeeded, Partial: true, Outside: true, Marks: task.Marks{Kind: "acme/fox", Digest: digestOf(`{"seed":7,"prompt":"<p>"}`)}},
			"https://api.replicate.com/v1/predictions?cursor=cD0y",
		},
		"fal": {
			`{"next_cursor":"Mg==","has_more":true,"items":[{"request_id":"j","endpoint_id":"fal-ai/flux/dev","sent_at":"2026-03-04T05:06:07Z",
			"ended_at":"2026-03-04T05:06:15Z","status_code":422,"duration":7.8,"json_input":{"prompt":"p"},"json_output":{"detail":[]}}]}`,
			task.ListedJob{Status: "422", State: task.Failed, Marks: task.Marks{Kind: "fal-ai/flux/dev", Digest: digestOf(`{"prompt":"p"}`)}},
			"&cursor=Mg%3D%3D",
		},
		"openai-batch": {
			`{"object":"list","first_id":"j","last_id":"j","has_more":true,"data":[{"id":"j","object":"batch","input_file_id":"file-a",
			"status":"finalizing","created_at":1772600767,"metadata":{"team":"a","gateway_tag":"` + tag + `"}}]}`,
			task.ListedJob{Status: "finalizing", State: task.Running, Tag: tagged, Marks: task.Marks{Hint: "file-a"}},
			"https://api.openai.com/v1/batches?limit=100&after=j",
		},
		"anthropic-batch": {
			`{"has_more":false,"first_id":"j","last_id":"j","data":[{"id":"j","type":"message_batch","processing_status":"canceling",
			"request_counts":{"processing":100,"succeeded":50,"errored":30,"canceled":10,"expired":10},"created_at":"2026-03-04T06:06:07+01:00"}]}`,
			task.ListedJob{Status: "canceling", State: task.Running, Partial: true, Marks: task.Marks{Size: 200}}, "",
		},
		"gemini-batch": {
			`{"nextPageToken":"t","operations":[{"name":"j","metadata":{"model":"models/gemini-2.5-flash","displayName":"` + tag + `",
			"createTime":"2026-03-04T05:06:07.000000123Z","state":"BATCH_STATE_PENDING"}}]}`,
			task.ListedJob{Status: "BATCH_STATE_PENDING", State: task.Pending, Tag: tagged, Marks: task.Marks{Hint: tag}}, "&pageToken=t",
		},
		"assemblyai": {
			`{"page_details":{"limit":1,"prev_url":"https://api.assemblyai.com/v2/transcript?limit=1&before_id=j","next_url":"https://api.assemblyai.com/v2/transcript?after_id=j"},
			"transcripts":[{"id":"j","status":"error","created":"2026-03-04T05:06:07.000123","completed":null,"audio_url":"https://a.test/a.mp3","error":"no"}]}`,
			task.ListedJob{Status: "error", State: task.Failed, Partial: true, Marks: task.Marks{Hint: "https://a.test/a.mp3"}}, "before_id=j",
		},
		"firecrawl": {
			`{"success":true,"cursor":null,"has_more":false,"data":[{"id":"j","endpoint":"crawl","created_at":"2026-03-04T05:06:07+00:00","target":"https://a.test"}]}`,
			task.ListedJob{Marks: task.Marks{Hint: "https://a.test"}}, "",
		},
		"dataforseo": {
			`{"status_code":20000,"tasks":[{"id":"call","status_code":20000,"result":[
			{"id":"j","url":"v3/serp/google/organic/task_post","datetime_posted":"2026-03-04 05:06:07 +00:00","status":20000,"cost":0.0006,"metadata":{"tag":"` + tag + `"}},
			{"id":"k","url":"v3/serp/bing/organic/task_post","datetime_posted":"2026-03-04 05:06:07 +00:00","status":20000,"cost":0.0006}]}]}`,
			task.ListedJob{Tag: tagged, Cost: new(task.Amount(600))}, `"offset":2`,
		},
	} {
		p, err := Load(name)
		require.NoError(t, err)
		e, err := p.ExplainList(Sample{Status: http.StatusOK, Body: []byte(c.page)})
		require.NoError(t, err, name)
		c.want.ID, c.want.CreatedAt = "j", created
		assert.Equal(t, []task.ListedJob{c.want}, e.Jobs, name)
		assert.Empty(t, e.Lacks, name)
		assert.Equal(t, c.next == "", e.Next == "", name)
		assert.Contains(t, e.Next, c.next, name)
	}
}

func TestOnlyAnEmptyListIsReadAsOne(t *testing.T) {
	for _, c := range []struct{ profile, page, refusal string }{
		{"gemini-batch", `{}`, ""},
		{"dataforseo", `{"tasks":[{"status_code":20000,"result":null}]}`, ""},
		{"dataforseo", `{"tasks":[{"status_code":40501,"result":null}]}`, "page 1 is an error: HTTP 200 40501"},
		{"dataforseo", `{"status_code":40202,"tasks":null}`, "refusal"},
		{"replicate", `{"detail":"try later"}`, "page 1 has no list at [results]"},
		{"replicate", `{"results":[{"status":"starting"}]}`, "item 1 has no id at [id]"},
		{"replicate", `{"results":[`, "not one valid JSON value"},
		{"openai-batch", `{"data":[],"has_more":true}`, "says that there are more"},
	} {
		p, err := Load(c.profile)
		require.NoError(t, err)
		e, err := p.ExplainList(Sample{Status: http.StatusOK, Body: []byte(c.page)})
		if assert.Empty(t, e.Jobs); c.refusal == "" {
			assert.NoError(t, err, c.page)
		} else {
			assert.ErrorContains(t, err, c.refusal, c.page)
		}
	}
}

// walk reads a list from a handler that stands for every host, and returns the URLs that it was asked for.
func walk(t *testing.T, profile string, account upstream.Account, since task.Time, page http.HandlerFunc) (called []string, err error) {
	account.Client.MaxReply = 1 << 20
	account.Client.Transport = sandbox.Transport(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		called = append(called, r.Host+r.URL.Path+" "+r.Header.Get("Authorization"))
		page(w, r)
	}))
	u, err := Open(profile, account)
	require.NoError(t, err)
	for _, err = range u.(task.Lister).List(t.Context(), task.ListQuery{Since: since}, func(context.Context) error { return nil }) {
		require.Less(t, len(called), 100)
	}
	return called, err
}

func TestListNeverTakesTheKeyToAnotherHost(t *testing.T) {
	for _, elsewhere := range []string{"https://other.test/page", "//other.test/page", "http://api.replicate.com/v1/predictions"} {
		for _, page := range []http.HandlerFunc{
			func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"results":[],"next":%q}`, elsewhere) },
			func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere, http.StatusFound) },
		} {
			called, err := walk(t, "replicate", upstream.Account{APIKey: "key"}, 0, page)
			assert.ErrorContains(t, err, "is not among the profile's hosts")
			assert.Equal(t, []string{"api.replicate.com/v1/predictions Bearer key"}, called)
		}
	}
}

func TestListOnAnotherOfTheVendorsHosts(t *testing.T) {
	empty := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"items":[]}`) }
	account := upstream.Account{APIKey: "key", Params: map[string]string{"model": "a/b"}}
	called, err := walk(t, "fal", account, 0, empty)
	require.NoError(t, err)
	assert.Equal(t, []string{"api.fal.ai/v1/models/requests/by-endpoint Key key"}, called)

	// The key of another service that has fal's routes must not go to fal.
	_, err = walk(t, write(t, "extends: fal\nbase_url: https://own.test"), account, 0, empty)
	assert.ErrorIs(t, err, errors.ErrUnsupported)

	_, err = walk(t, "fal", upstream.Account{APIKey: "key"}, 0, empty)
	assert.ErrorIs(t, err, errors.ErrUnsupported, "there is no model")
}

const listed = minimal + "job: {created: at}\nlist:\n  path: /jobs\n  pages: "

func TestListThatGoesInALoopEnds(t *testing.T) {
	for _, paging := range []string{"next: next, cursor: c", "offset: skip", "page: p"} {
		for _, length := range []int{1, 3} {
			n := 0
			_, err := walk(t, write(t, listed+"{items: jobs, "+paging+"}"), upstream.Account{}, 0, func(w http.ResponseWriter, _ *http.Request) {
				n++
				fmt.Fprintf(w, `{"jobs":[{"id":"j%d"}],"next":"c%[1]d"}`, n%length)
			})
			assert.ErrorContains(t, err, "the pages go in a loop", paging)
		}
	}
}

func TestListThatRunsFromOldToNewIsReadToItsEnd(t *testing.T) {
	called, err := walk(t, write(t, listed+"{items: jobs, page: p}"), upstream.Account{}, 500_000, func(w http.ResponseWriter, r *http.Request) {
		jobs := map[string]string{"1": `{"id":"a","at":100},{"id":"b","at":200}`, "2": `{"id":"c","at":900}`}
		fmt.Fprintf(w, `{"jobs":[%s]}`, jobs[r.URL.Query().Get("p")])
	})
	require.NoError(t, err)
	assert.Len(t, called, 3)
}

func TestListHasTheUpstreamsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := walk(t, "replicate", upstream.Account{APIKey: "key", RequestTimeout: 7 * time.Second}, 0, func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
		})
		assert.ErrorAs(t, err, new(*task.ReadError))
		assert.Equal(t, 7*time.Second, time.Since(began))
	})
}

func TestDigestOfAnInput(t *testing.T) {
	want := digestOf(`{"a":[1,"é"],"b":{"c":0.5}}`)
	assert.Equal(t, want, digestOf(` {"b": {"c": 5e-1}, "a": [1.0, "\u00e9"]}`))
	for _, other := range []string{`{"a":["é",1],"b":{"c":0.5}}`, `{"a":["1","é"],"b":{"c":0.5}}`, `{"a":[1,"é"],"b":{"c":0.5},"d":null}`} {
		assert.NotEqual(t, want, digestOf(other), other)
	}
	assert.NotEqual(t, digestOf(`{"seed":9007199254740993}`), digestOf(`{"seed":9007199254740992}`))
	for _, none := range []string{``, `null`, `{ }`} {
		assert.Zero(t, digestOf(none), none)
	}
}

func TestVendorsTimesAreRead(t *testing.T) {
	want := task.At(time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC))
	for _, text := range []string{
		"2026-03-04T05:06:07Z", "2026-03-04T06:06:07+01:00", "2026-03-04T06:06:07+0100", "2026-03-04 06:06:07+01",
		"2026-03-04 03:06:07 -02:00", "2026-03-04 05:06:07", "2026-03-04T05:06:07.000400", "1772600767", "1772600767000",
	} {
		assert.Equal(t, want, parseVendorTime(text), text)
	}
	for _, text := range []string{"", "03/04/2026 05:06", "2026-03-04", "-5", "1e300", "NaN", "0001-01-01T00:00:00Z"} {
		assert.Zero(t, parseVendorTime(text), text)
	}
}

// oneFile is a blob store that has this text under every key, or nothing if it is empty.
type oneFile struct {
	task.Blobs
	text string
}

func (f oneFile) Open(context.Context, task.Blob) (io.ReadCloser, error) {
	if f.text == "" {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(strings.NewReader(f.text)), nil
}

func TestBatchInAFileIsExpectedAsOneInTheInput(t *testing.T) {
	u, err := Open("anthropic-batch", upstream.Account{APIKey: "key"})
	require.NoError(t, err)
	expect := func(input, file string) task.Expected {
		spec, err := u.Check(task.Request{Input: []byte(input)})
		require.NoError(t, err)
		sent := &task.Task{ID: task.JoinID("up", strings.Repeat("0", 26)), VendorState: spec.VendorState}
		sent.Content.InputFile = &task.Blob{Key: "k"}
		want, err := u.(task.Lister).Expect(t.Context(), task.Call{Tasks: []*task.Task{sent}, Input: []byte(input), Blobs: oneFile{text: file}})
		require.NoError(t, err)
		return want
	}
	inline := expect(`{"requests":[{"custom_id":"a"},{"custom_id":"b"}]}`, "")

	assert.Equal(t, task.ByContents, inline.Evidence)
	assert.Equal(t, inline, expect(`{}`, "\ufeff{\"custom_id\":\"a\"}\r\n\r\n{\"custom_id\":\"b\"}"))
	assert.Equal(t, task.Expected{Evidence: task.ByHint}, expect(`{}`, ""))
}

func BenchmarkReadAPageOfAList(b *testing.B) {
	p, err := Load("replicate")
	require.NoError(b, err)
	const job = `{"id":"j","model":"acme/fox","version":"hidden","status":"succeeded","created_at":"2026-03-04T05:06:07Z",` +
		`"input":{"prompt":"a red fox in the snow","steps":4},"output":["https://replicate.delivery/a.png"]}`
	page := Sample{Status: http.StatusOK, Body: []byte(`{"results":[` + strings.Repeat(job+",", 99) + job + `]}`)}
	for b.Loop() {
		_, err := p.ExplainList(page)
		require.NoError(b, err)
	}
}

func TestRepeatedSubmitHasTheSameBody(t *testing.T) {
	var bodies []string
	u, err := Open(write(t, "extends: querying\nsubmit: {tag: {body: tag}}\njob: {tag: task.tag}"), upstream.Account{
		APIKey: "key", Client: upstream.Client{Transport: sandbox.Transport(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies = append(bodies, string(body))
		}))},
	})
	require.NoError(t, err)
	send := func(input string, edit func(*task.Task)) {
		spec, err := u.Check(task.Request{Input: []byte(input)})
		require.NoError(t, err)
		sent := &task.Task{ID: task.JoinID("up", strings.Repeat("0", 26)), State: task.Waiting, VendorState: spec.VendorState}
		edit(sent)
		u.Do(t.Context(), task.Call{Step: u.Plan(sent), Tasks: []*task.Task{sent}, Input: []byte(input)})
	}
	send(`{}`, func(*task.Task) {})
	send(`{}`, func(t *task.Task) { t.State = task.Unknown })
	send(`{}`, func(t *task.Task) { t.Send.Resubmits = 1 })
	send(`{}`, func(t *task.Task) { t.VendorState = nil }) // It was made before the profile had a tag.
	send(`{"idempotencyKey":"mine"}`, func(*task.Task) {})

	assert.Contains(t, bodies[0], `"tag":"gwtag-00000000000000000000000000-0"`)
	assert.Equal(t, bodies[0], bodies[1])
	assert.Contains(t, bodies[2], `"tag":"gwtag-00000000000000000000000000-1"`)
	assert.NotContains(t, bodies[3]+bodies[4], "gwtag")
}

func TestProfileThatDoesWithoutAPartClaimsLessEvidence(t *testing.T) {
	for text, want := range map[string]task.Evidence{
		"extends: dataforseo\nwithout: submit.tag":       task.ByHint,
		"extends: assemblyai\nwithout: [webhook, proxy]": task.ByHint,
		"extends: anthropic-batch\nwithout: batch":       task.ByHint,
		"extends: fal\nwithout: list":                    task.NoEvidence,
	} {
		p, err := Load(write(t, text))
		require.NoError(t, err, text)
		assert.Equal(t, want, p.records().Evidence, text)
	}
}

func TestMistakesAboutRecords(t *testing.T) {
	for text, want := range map[string]string{
		listed + "{items: jobs}":                                     "p.yaml:10: list.pages: set exactly one of next, offset and page",
		listed + "{items: jobs, page: p}\n  by_end: true":            "list.by_end: needs {since}",
		listed + "{items: jobs, page: p}\n  time_format: YYYY-MM-DD": "list.time_format: write unix, or",
		listed + "{items: jobs, page: p}\n  body: {from: '{start}'}": "list.body.from: {start} is not declared",
		minimal + "list: {path: /jobs, pages: {items: a, page: p}}":  "list: needs job.created",
		minimal + "job: {input: {at: input}}":                        "job.input: needs both",
		minimal + "job: {status: s, states: {done: ok}}":             "job.states.done",
		minimal + "balance: {path: /credits}":                        "balance: needs a path, and `at`",
		"extends: querying\nsubmit: {tag: {body: tag}}":              "submit.tag: needs job.tag",
	} {
		_, err := Load(write(t, text))
		assert.ErrorContains(t, err, want, text)
	}
}
