package morelogin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	sim "github.com/gateway/gateway/internal/sandbox/morelogin"
	"github.com/gateway/gateway/internal/task"
)

func TestRPAOutcomeIsTheSameUnderBothReadingsOfTaskState(t *testing.T) {
	if testing.Short() {
		t.Skip("runs every reading")
	}
	for _, c := range []struct {
		fault  sim.Fault
		state  task.State
		phones string
	}{
		{sim.Fault{}, task.Succeeded, `["succeeded","succeeded"]`},
		{sim.Fault{Fail: true}, task.Failed, `["succeeded","failed"]`},
		{sim.Fault{Cancel: true}, task.Cancelled, `["cancelled","cancelled"]`},
	} {
		for _, prose := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/prose=%t", c.state, prose), func(t *testing.T) {
				onBothAPIs(t, func(r *rig) {
					w := workflowOf("rpa.schedule")
					r.team.SetReadings(sim.Readings{ProseStates: prose})
					r.team.Script(w.route, c.fault)
					got := r.run(w.operation, w.input)
					r.requireState(c.state, got)
					assert.Equal(r, c.phones, gjson.GetBytes(got.Result, "executions.#.outcome").Raw)
				})
			})
		}
	}
}

func TestALostRPAIsNotTakenForItsNamesake(t *testing.T) {
	onBothAPIs(t, func(r *rig) {
		w := workflowOf("rpa.once")
		first := r.succeed(w.operation)
		r.team.Script(w.route, sim.Fault{LoseReply: true, Fail: true})
		second := r.run(w.operation, w.input)
		r.requireState(task.Failed, second)
		assert.NotEqual(r, first.UpstreamID, second.UpstreamID)
		assert.Len(r, second.UpstreamID, 19)
	})
}

func TestCancelReachesTheSchedule(t *testing.T) {
	for _, operation := range []string{"rpa.once", "rpa.schedule"} {
		t.Run(operation, func(t *testing.T) {
			onBothAPIs(t, func(r *rig) {
				submitted := r.submit(operation, workflowOf(operation).input)
				time.Sleep(10 * time.Second)
				r.post(submitted, "/cancel", "")
				got := r.await(submitted)
				r.requireState(task.Cancelled, got)
				assert.Less(r, got.SettledAt.Sub(got.CreatedAt), time.Minute)
				assert.Empty(r, r.team.Ledger().PhonesOn)
			})
		})
	}
}

func TestADailyScheduleEndsAfterItsLastRun(t *testing.T) {
	onBothAPIs(t, func(r *rig) {
		input := strings.NewReplacer("ONCE", "DAILY", "2000-01-01 02:00:00", "2000-01-02 02:00:00").Replace(workflowOf("rpa.schedule").input)
		submitted := r.submit("rpa.schedule", input)
		time.Sleep(75 * time.Minute)
		r.requireState(task.Running, r.gateway.Get(submitted.ID))
		r.gateway.Stop() // which spares the test a day of polls
		time.Sleep(23*time.Hour + 40*time.Minute)
		r.gateway.Start()
		got := r.await(submitted)
		r.requireState(task.Succeeded, got)
		assert.EqualValues(r, 4, gjson.GetBytes(got.Result, "succeeded").Int())
	})
}
