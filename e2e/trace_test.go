package e2e

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
)

const callerTrace, callerSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"

var taskSpans = []string{"POST /v1/tasks", "task", "submit", "poll", "webhook", "deliver"}

// traceOneTask takes a task along every path under the caller's traceparent: a
// poll settles it in one process, and its webhook reaches the next. Both have
// sent their spans when it returns.
func traceOneTask(t *testing.T, env ...string) {
	app := newSubscriber(t, "1s")
	s := newSite(t, options{settings: pollSoon, subscriber: app, sandbox: sandbox.Options{Faults: unreachable}})
	s.env = env
	first, caller := s.start(), s.client
	caller.header = http.Header{"Traceparent": {"00-" + callerTrace + "-" + callerSpan + "-01"}}
	got := decode[api.Task](t, caller.post("/v1/tasks?wait=1h", encode(s.requests(0, 1)[0])))
	require.EqualValues(t, task.FromPoll, got.SettledBy)
	assert.EqualValues(t, callerTrace, got.TraceID)
	s.awaitDeliveries()
	first.stop()

	second := s.start()
	s.sandbox.SetFaults(sandbox.Faults{})
	until(t, "the late webhook arrives", func() bool { return s.sandbox.Totals().Webhooks.Acknowledged == 1 })
	second.stop()
	require.Len(t, app.received(), 1)
	assert.Contains(t, app.traceparent, callerTrace)
}

func TestATaskHasOneTrace(t *testing.T) {
	long(t)
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(strings.TrimSuffix(protocol, "/protobuf"), func(t *testing.T) {
			t.Parallel()
			c := newCollector(t, protocol)
			traceOneTask(t, c.env...)

			var names, settledIn []string
			ids, parents := []string{callerSpan}, []string{}
			for _, span := range c.received() {
				for _, secret := range []string{"gwcb_", sandbox.DefaultAPIKey, apiToken} {
					assert.NotContains(t, span.String(), secret)
				}
				if hex.EncodeToString(span.GetTraceId()) != callerTrace {
					assert.True(t, strings.HasPrefix(span.GetName(), "GET /v1/"), "%s is outside the task's trace", span.GetName())
					continue
				}
				names, ids = append(names, span.GetName()), append(ids, hex.EncodeToString(span.GetSpanId()))
				parents = append(parents, hex.EncodeToString(span.GetParentSpanId()))
				if attribute(span, "gateway.settled").GetBoolValue() {
					settledIn = append(settledIn, span.GetName())
				}
				if span.GetName() == "webhook" {
					assert.EqualValues(t, http.StatusOK, attribute(span, "http.response.status_code").GetIntValue())
					assert.Equal(t, "/hooks/:upstream/:token", attribute(span, "http.route").GetStringValue())
				}
			}
			assert.Subset(t, names, taskSpans)
			assert.Subset(t, ids, parents, "every span has its parent")
			assert.Equal(t, []string{"poll"}, settledIn)
		})
	}
}

func TestAnIdleGatewaySendsNoSpans(t *testing.T) {
	long(t)
	c, s := newCollector(t, "http/protobuf"), newSite(t, options{})
	s.env = c.env
	gateway := s.start("--keep=1s")
	// Sweeps and purges each run every second.
	end := time.Now().Add(3 * time.Second)
	until(t, "it has been idle for a while", func() bool {
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			require.Equal(t, http.StatusOK, s.get(path).status)
		}
		return time.Now().After(end)
	})
	// One span, to show that others would have arrived.
	s.count(anyState)
	gateway.stop()
	spans := c.received()
	require.Len(t, spans, 1)
	assert.Equal(t, "GET /v1/tasks/counts", spans[0].GetName())
}

func TestADeadCollectorHoldsNothingUp(t *testing.T) {
	long(t)
	var exports atomic.Int32
	dead := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		exports.Add(1)
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the sender's end
		<-r.Context().Done()
	}))
	t.Cleanup(dead.Close)
	s := newSite(t, options{})
	// With a tiny queue and timeouts of an hour, whatever waited for an export would never end.
	s.env = []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + dead.URL, "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000",
		"OTEL_BSP_MAX_QUEUE_SIZE=8", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=4",
	}
	gateway := s.start()
	s.audit(s.submit(s.requests(0, 100)))
	gateway.stop()
	assert.EqualValues(t, 1, exports.Load())
}

// collector is an OTLP receiver.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	url string
	// env points a gateway at it.
	env   []string
	mu    sync.Mutex
	spans []*tracepb.Span
}

func newCollector(t *testing.T, protocol string) *collector {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	c := &collector{url: "http://" + listener.Addr().String()}
	c.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.url, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol}
	if protocol == "grpc" {
		server := grpc.NewServer()
		collectorpb.RegisterTraceServiceServer(server, c)
		go func() { _ = server.Serve(listener) }() // until Stop
		t.Cleanup(server.Stop)
		return c
	}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.NoError(t, proto.Unmarshal(body, &request))
		assert.Equal(t, "/v1/traces", r.URL.Path)
		_, _ = c.Export(r.Context(), &request) // never fails
	})}
	go func() { _ = server.Serve(listener) }() // until Close
	t.Cleanup(func() { _ = server.Close() })
	return c
}

func (c *collector) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) received() []*tracepb.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// attribute is nil, whose getters give zero, if the span lacks it.
func attribute(span *tracepb.Span, key string) *commonpb.AnyValue {
	for _, pair := range span.GetAttributes() {
		if pair.GetKey() == key {
			return pair.GetValue()
		}
	}
	return nil
}
