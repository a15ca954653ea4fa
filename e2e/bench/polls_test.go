//go:build linux

package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
	"github.com/gateway/gateway/internal/task"
)

// measureAsynq schedules empty jobs and then runs them. It returns jobs a second
// over both, which is what a poll needs, and over the running alone.
func measureAsynq(b *testing.B) (whole, running float64) {
	const n, workers = 30_000, 32
	server := startRedis(b)
	defer server.Kill()
	connection := asynq.RedisClientOpt{Addr: server.Addr(), PoolSize: 2 * workers}
	producer := asynq.NewClient(connection)
	defer producer.Close()

	start := time.Now()
	var producers errgroup.Group
	for range workers {
		producers.Go(func() (err error) {
			for i := 0; i <= n/workers && err == nil; i++ {
				_, err = producer.Enqueue(asynq.NewTask("poll", make([]byte, 36)), asynq.ProcessIn(time.Millisecond))
			}
			return err
		})
	}
	require.NoError(b, producers.Wait())

	var ran atomic.Int64
	done := make(chan time.Time)
	consumer := asynq.NewServer(connection, asynq.Config{
		Concurrency: workers, TaskCheckInterval: 50 * time.Millisecond, DelayedTaskCheckInterval: 100 * time.Millisecond, LogLevel: asynq.ErrorLevel,
	})
	scheduled := time.Now()
	require.NoError(b, consumer.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
		if ran.Add(1) == n {
			done <- time.Now()
		}
		return nil
	})))
	defer consumer.Shutdown()
	end := <-done
	return n / end.Sub(start).Seconds(), n / end.Sub(scheduled).Seconds()
}

func (r *rig) polled() api.TaskRequest {
	request := r.tracked()
	request.Webhook = new(false)
	return request
}

// measurePolls keeps more polls due than the gateway can make.
func measurePolls(b *testing.B) (rate, serverCPU float64) {
	r := newRig(b, "poll: {max: 1s}")
	defer r.close()
	var polls atomic.Int64
	r.onPoll.Store(new(func(string) { polls.Add(1) }))
	r.create(b, 15_000, r.polled)
	start, before, used := time.Now(), polls.Load(), cpu(b, r.pid)
	time.Sleep(6 * time.Second)
	made := float64(polls.Load() - before)
	rate, serverCPU = made/time.Since(start).Seconds(), (cpu(b, r.pid)-used).Seconds()*1e6/made

	// Let them all end, and every poll that the upstream saw must be on record.
	r.says.Store("COMPLETED")
	require.Eventually(b, func() bool { return r.count(b, task.Succeeded) == 15_000 }, time.Minute, 100*time.Millisecond)
	stored := 0
	for t, err := range r.Tasks(context.Background(), client.Filter{}) {
		require.NoError(b, err)
		stored += t.Polls
	}
	require.EqualValues(b, polls.Load(), stored)
	return rate, serverCPU
}

func BenchmarkPolls(b *testing.B) {
	once(b, func() {
		var whole, running, polls, used series
		for range *rounds {
			w, r := measureAsynq(b)
			p, u := measurePolls(b)
			whole, running, polls, used = append(whole, w), append(running, r), append(polls, p), append(used, u)
		}
		fmt.Printf("bare Asynq %v jobs/s scheduled and run, %v run\n", whole, running)
		fmt.Printf("gateway    %v polls/s, %.0f µs in the server\n", polls, used.median())
		fmt.Printf("gateway/Asynq %v, or %v against running alone\n", polls.over(whole), polls.over(running))
	})
}

// BenchmarkLateness holds each poll's arrival against the next_poll_at that the
// API gave, at 200 a second.
func BenchmarkLateness(b *testing.B) {
	const batches, size = 100, 20
	once(b, func() {
		var least, p50, p99 series
		for range *rounds {
			r := newRig(b, "")
			var arrivals sync.Map
			r.says.Store("COMPLETED")
			r.onPoll.Store(new(func(id string) { arrivals.LoadOrStore(id, time.Now()) }))
			var tasks []api.Task
			pace := time.NewTicker(100 * time.Millisecond)
			for range batches {
				<-pace.C
				tasks = append(tasks, r.create(b, size, r.polled)...)
			}
			require.Eventually(b, func() bool { return r.count(b, task.Succeeded) == len(tasks) }, time.Minute, 100*time.Millisecond)
			var lateness series
			for _, t := range tasks {
				at, _ := arrivals.Load(string(t.UpstreamID))
				lateness = append(lateness, milliseconds(at.(time.Time).Sub(t.NextPollAt.Std())))
			}
			least, p50, p99 = append(least, slices.Min(lateness)), append(p50, lateness.median()), append(p99, lateness.at(0.99))
			r.close()
		}
		fmt.Printf("poll lateness: least %v ms, p50 %v ms, p99 %v ms\n", least, p50, p99)
	})
}
