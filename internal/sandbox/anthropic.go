package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"
)

// anthropic simulates Message Batches. One file holds the answers and the errors.
type anthropic struct {
	*account
	files map[string]*lineFile
}

func mountAnthropic(s *Sandbox) {
	v := &anthropic{files: map[string]*lineFile{}}
	v.account = s.open(v, terms{
		name: "anthropic-batch", authHeader: "X-Api-Key", takesBearer: true, idPrefix: "msgbatch_", price: 1, meter: byBatchTokens,
		retention: 29 * 24 * time.Hour, keptFromSubmit: true,
		statuses: statuses{queued: "in_progress", running: "in_progress", succeeded: "ended", failed: "ended", cancelled: "ended"},
	})
	v.routeLarge(submitCall, "POST /v1/messages/batches", readRequests, v.submit)
	v.route(pollCall, "GET /v1/messages/batches/{id}", v.withJob(v.poll, v.get))
	v.route(otherCall, "GET /v1/messages/batches/{id}/results", v.results)
	v.route(otherCall, "POST /v1/messages/batches/{id}/cancel", v.withJob(present, v.stop))
	v.route(otherCall, "DELETE /v1/messages/batches/{id}", v.withJob(present, v.remove(func(j *job) object { return object{"id": j.id, "type": "message_batch_deleted"} })))
	v.route(otherCall, "POST /v1/files", anthropicShelf(v.account).receive("file", "file_", http.StatusOK))
	v.route(otherCall, "GET /v1/messages/batches", v.list)
}

// readRequests decodes {"requests": [...]} one request at a time.
func readRequests(c *call) error {
	body := json.NewDecoder(c.Body)
	for _, want := range []json.Token{json.Delim('{'), "requests", json.Delim('[')} {
		if token, err := body.Token(); err != nil || token != want {
			return errors.New("the body must have requests, and nothing else")
		}
	}
	for body.More() {
		var r batchRequest
		if err := body.Decode(&r); err != nil {
			return err
		} else if err := c.batch.add(r); err != nil {
			return err
		}
	}
	for _, want := range []json.Delim{']', '}'} {
		if token, err := body.Token(); err != nil || token != want {
			return errors.New("the body must end after requests")
		}
	}
	return nil
}

func (v *anthropic) submit(c *call) (reply, error) {
	if c.Header.Get("Anthropic-Version") == "" {
		return reply{}, errors.New("the anthropic-version header is required")
	} else if len(c.batch.ids) == 0 {
		return reply{}, errNoRequests
	} else if err := checkCustomIDs(c.batch.ids); err != nil {
		return reply{}, err
	}
	j, err := v.start(c, c.batch.order(nil))
	if err != nil {
		return reply{}, err
	}
	v.files[j.id] = v.file(j)
	return ok(v.view(c, j, queued)), nil
}

var customID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func checkCustomIDs(ids []string) error {
	seen := map[string]bool{}
	for n, id := range ids {
		if !customID.MatchString(id) {
			return fmt.Errorf("requests.%d.custom_id must match %s", n, customID)
		} else if seen[id] {
			return fmt.Errorf("requests.%d.custom_id is that of an earlier request", n)
		}
		seen[id] = true
	}
	return nil
}

func (v *anthropic) get(c *call, j *job) (reply, error) {
	return ok(v.view(c, j, j.phase())), nil
}

func (v *anthropic) results(c *call) (reply, error) {
	j := v.byID[c.PathValue("id")]
	if j == nil || !j.done() {
		return reply{}, refuse(notFound, "the batch has no results")
	}
	return v.download(c, j, v.files[j.id])
}

func (v *anthropic) stop(c *call, j *job) (reply, error) {
	v.cancel(j)
	body := v.view(c, j, running)
	body["processing_status"] = "canceling"
	return ok(body), nil
}

func (v *anthropic) view(c *call, j *job, p phase) object {
	counts := map[string]int{"processing": len(j.requests), "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0}
	body := object{
		"id": j.id, "type": "message_batch", "processing_status": j.status(p), "request_counts": counts,
		"created_at": timestamp(v.skewed(j.created)), "results_url": nil, "archived_at": nil, "cancel_initiated_at": nil,
	}
	if p <= running {
		return body
	}
	counts["processing"] = 0
	for n := range j.requests {
		counts[fateOf(j, n)]++
	}
	if p == cancelled {
		body["cancel_initiated_at"] = timestamp(j.finished)
	}
	if j.expired() {
		body["archived_at"] = timestamp(j.created.Add(j.retention))
	} else {
		body["results_url"] = v.link(c, "/v1/messages/batches/"+j.id+"/results")
	}
	return body
}

func fateOf(j *job, n int) string {
	switch {
	case j.answers(n):
		return "succeeded"
	case j.outcome == failed && j.steer.Partial && n >= j.answered():
		return "expired"
	case j.outcome == cancelled:
		return "canceled"
	default:
		return "errored"
	}
}

// file is in reverse, since the vendor promises no order.
func (v *anthropic) file(j *job) *lineFile {
	return &lineFile{count: len(j.requests), line: func(n int) object {
		n = len(j.requests) - 1 - n
		result := object{"type": fateOf(j, n)}
		switch result["type"] {
		case "succeeded":
			result["message"] = object{
				"role": "assistant", "content": []object{{"type": "text", "text": j.text()}}, "usage": j.tokensOf(n).shown("input_tokens", "output_tokens"),
			}
		case "errored":
			result["error"] = object{"type": "error", "error": object{"type": "api_error", "message": failureReason}}
		}
		return object{"custom_id": j.requests[n], "result": result}
	}}
}

func (v *anthropic) result(j *job) []byte { return v.file(j).bytes() }

func (v *anthropic) refusal(r *refusal) reply {
	status, message := r.cause.status(), r.message
	switch r.cause {
	case noCredits:
		status, message = http.StatusBadRequest, "Your credit balance is too low to access the API."
	case overloaded:
		status = 529
	default:
	}
	kind := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error",
		503: "api_error", 529: "overloaded_error",
	}[status]
	return reply{status: status, body: object{"type": "error", "error": object{"type": kind, "message": message}}}.retryAfter(r.wait)
}
