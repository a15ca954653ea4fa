package admission

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/task"
)

const (
	now task.Time = 1_800_000_000_000
	mib           = 1 << 20
)

var limits = Limits{Workers: 64}

func quotaOf(c Conditions, lane task.Lane) task.Quota {
	quotas := limits.Quotas(c, now, now)
	return quotas[slices.IndexFunc(quotas, func(q task.Quota) bool { return q.Lane == lane })]
}

func TestEveryReasonNotToBuyStopsSubmitsAndNothingElse(t *testing.T) {
	paused := task.Gate{Pause: &task.Pause{Cause: task.Credit, ProbeAt: now.Add(time.Second)}}
	full := NewRoom(task.Capacity{Used: 95 * mib, Limit: 100 * mib, ReplyCost: 1}, nil)
	for name, test := range map[string]struct {
		cause        func(*Conditions)
		holdsResends bool
	}{
		"an operator's pause":  {func(c *Conditions) { c.Held = &task.Pause{Cause: task.ByOperator} }, true},
		"an evicting Redis":    {func(c *Conditions) { c.Redis = &task.Durability{EvictionPolicy: "allkeys-lru"} }, true},
		"a forgetful Redis":    {func(c *Conditions) { c.Redis = &task.Durability{AppendOnly: new(false)} }, true},
		"a loss long ago":      {func(c *Conditions) { c.Loss = &task.Loss{At: now.Add(-1000 * time.Hour)} }, true},
		"different archives":   {func(c *Conditions) { c.ArchiveSplit = true }, true},
		"a suspected rename":   {func(c *Conditions) { c.Rename = &task.Rename{From: "old"} }, true},
		"a failing blob store": {func(c *Conditions) { c.Blobs = paused }, false},
		"no credit":            {func(c *Conditions) { c.Submits = paused }, false},
		"no room":              {func(c *Conditions) { c.Rooms = []Room{full} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			var c Conditions
			require.Equal(t, firstSenders, quotaOf(c, task.SubmitLane).Leases)
			test.cause(&c)

			assert.Zero(t, quotaOf(c, task.SubmitLane).Leases)
			assert.True(t, limits.Gate(c, now).Stalled)
			assert.Equal(t, test.holdsResends, limits.Gate(c, now).ResendAfter > 0)
			for _, lane := range []task.Lane{task.PollLane, task.StopLane, task.FileLane, task.TimerLane} {
				assert.Equal(t, quotaOf(Conditions{}, lane), quotaOf(c, lane), lane)
			}
		})
	}
}

func TestFewSubmitsAreOutWhenAPlansLimitIsFirstMet(t *testing.T) {
	for taken, most := range map[int]int{2: 4, 50: 20, 180: limits.Workers} {
		assert.Equal(t, most, limits.Gate(Conditions{Answered: taken}, now).Senders, taken)
	}
}

func TestRedisIsTrustedWithAnAppendOnlyFileOrARecentReplica(t *testing.T) {
	for want, servers := range map[bool][]task.Durability{
		true: {
			{EvictionPolicy: "volatile-lru", AppendOnly: new(true)},
			{EvictionPolicy: "noeviction", AppendOnly: new(false), ReplicaSeenAt: now.Add(-59 * time.Minute)},
			{}, // it does not tell
		},
		false: {
			{EvictionPolicy: "noeviction", AppendOnly: new(false), ReplicaSeenAt: now.Add(-time.Hour)},
			{EvictionPolicy: "allkeys-lfu", AppendOnly: new(true), ReplicaSeenAt: now},
		},
	} {
		for _, d := range servers {
			assert.Equal(t, want, limits.Gate(Conditions{Redis: &d}, now).Closed == nil, "%+v", d)
		}
	}
}

func TestRoomIsReservedFromTheLeaseUntilTheLastFileIsStored(t *testing.T) {
	disk := task.Capacity{Limit: 100 * mib, ReplyCost: 1, HoldsBlobs: true}
	fits := func(s task.AccountSnapshot) int {
		s.ResultSizes, s.BlobSizes = slices.Repeat([]int{1000}, 8), slices.Repeat([]int{2 * mib}, 8)
		c := Conditions{AccountSnapshot: s, Rooms: []Room{NewRoom(disk, []Buyer{{s, true}})}}
		return Limits{Workers: 64, StoresBlobs: true}.Gate(c, now).Fits
	}
	assert.Equal(t, 29, fits(task.AccountSnapshot{}), "90 MiB, less the largest result, at 3 MiB each")
	for _, underWay := range []task.AccountSnapshot{{Leased: 10}, {Slots: 10}, {Downloading: 10}} {
		assert.Equal(t, 19, fits(underWay), "%+v", underWay)
	}
}

func TestSmallStoreLearnsSizesOneTaskAtATime(t *testing.T) {
	small := task.Capacity{Limit: 8 * mib, ReplyCost: 1, HoldsBlobs: true}
	fits := func(s task.AccountSnapshot) int { return NewRoom(small, []Buyer{{s, true}}).fits(Buyer{s, true}) }
	assert.Equal(t, 1, fits(task.AccountSnapshot{}))
	assert.Zero(t, fits(task.AccountSnapshot{Slots: 1}))
	assert.Zero(t, fits(task.AccountSnapshot{Account: task.Account{BlobSizes: []int{5 * mib}}}), "the real size does not fit")
}

func TestFullBlobDirectoryHoldsOnlyUpstreamsWithFiles(t *testing.T) {
	full := NewRoom(task.Capacity{Of: task.BlobDisk, Used: mib, Limit: mib, HoldsBlobs: true}, nil)
	assert.Zero(t, full.fits(Buyer{StoresBlobs: true}))
	assert.Positive(t, full.fits(Buyer{}))
}

func TestThreeLossesInARowHoldOneKindOfOneApplication(t *testing.T) {
	var a task.Account
	like := func() *task.Task { return &task.Task{ID: task.NewID("a", now), App: "shop", Kind: "flux"} }
	first := like()
	for _, lost := range []*task.Task{first, first, first, like()} {
		CountLoss(&a, lost, "gone", now)
	}
	require.Empty(t, HeldKinds(a), "a task that is lost again counts once")
	CountLoss(&a, like(), "gone", now)

	assert.False(t, TakeProbe(&a, like(), now))
	assert.True(t, TakeProbe(&a, &task.Task{App: "shop", Kind: "sdxl"}, now))
	assert.True(t, TakeProbe(&a, &task.Task{App: "blog", Kind: "flux"}, now))
	later := now.Add(lossProbeEvery)
	assert.True(t, TakeProbe(&a, like(), later))
	assert.False(t, TakeProbe(&a, like(), later), "there is one probe")

	EndStreak(&a, like())
	assert.Empty(t, a.LossStreaks)
}

func TestOnlyAWriteThatBeganAfterTheFailureReopensTheBlobStore(t *testing.T) {
	var a task.Account
	BlobWrite{Began: now}.Failed(&a, errors.New("disk full"), now+10)
	BlobWrite{Began: now + 5}.Succeeded(&a, now+20)
	require.NotNil(t, a.Blobs.Pause)
	BlobWrite{Began: now + 15}.Succeeded(&a, now+20)
	assert.Nil(t, a.Blobs.Pause)
}

func TestCeilingIsProbedWithOneTaskMore(t *testing.T) {
	s := task.AccountSnapshot{Open: 10}
	Refusal{Began: now}.SetCeiling(&s.Account, 10, 12, now)
	assert.Equal(t, 10, limits.Gate(Conditions{AccountSnapshot: s}, now).Slots)
	assert.Equal(t, 11, limits.Gate(Conditions{AccountSnapshot: s}, s.Ceiling.Pause.ProbeAt).Slots)
	assert.Equal(t, 8, Limits{Workers: 64, MaxInFlight: 8}.Gate(Conditions{AccountSnapshot: s}, now).Slots)
}

func TestConcurrentRefusalsRaiseTheBackoffOnce(t *testing.T) {
	var a task.Account
	refusal := Refusal{Observation: task.Observation{Cause: task.RateLimit}, Lane: task.PollLane, Began: now}
	refusal.Pause(&a, now+1)
	refusal.Pause(&a, now+2)
	assert.Equal(t, 1, a.Polls.Pause.Strikes)
	refusal.Began = now + 3
	refusal.Pause(&a, now+4)
	assert.Equal(t, 2, a.Polls.Pause.Strikes)
	assert.Nil(t, a.Submits.Pause)
}
