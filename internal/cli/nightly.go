package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // TZ decides the date, and the container image has no zone files

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/client"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

// dateMark stands for today in the name of a group or a run.
const dateMark = "{date}"

// datedName is the name of a group, in which {date} has been replaced by the local date.
type datedName string

func (n *datedName) UnmarshalText(text []byte) error {
	*n = datedName(withDate(string(text)))
	return nil
}

func withDate(name string) string {
	today := time.Now().Format(time.DateOnly)
	return strings.NewReplacer("{"+dateMark+"}", today, dateMark, today).Replace(name)
}

// fillDates puts today's date into the names of the group and the run, and reports whether that makes a new run each
// day. Other braces are taken for a mistyped {date}: the name would be the same each night, and so would the answers.
func (c *submitCmd) fillDates() (daily bool, err error) {
	daily = strings.Contains(cmp.Or(c.RunName, c.Group), dateMark)
	for _, name := range []*string{&c.Group, &c.RunName} {
		dated := withDate(*name)
		if strings.ContainsAny(dated, "{}") {
			return false, badInput("the name %q has braces, which only {date} may have", *name)
		}
		*name = dated
	}
	return daily, nil
}

// howToRepeat writes the names out, since a later {date} or another --anew would buy everything again.
func (c *submitCmd) howToRepeat() string {
	var flags string
	if c.Group != "" {
		flags += " --group " + terminal.Word(c.Group)
	}
	if c.RunName != "" {
		flags += " --run " + terminal.Word(c.RunName)
	}
	if c.Anew {
		flags += " in place of --anew"
	}
	if flags == "" {
		return "repeat the command"
	}
	return "repeat the command with" + flags
}

// oldGroup is how long after its completion a group's answers are those of an earlier night.
const oldGroup = 12 * time.Hour

// refuseOldGroup stops a nightly command that names the same group each time. It would
// buy nothing, and pass the first night's answers off as new.
func (s *session) refuseOldGroup(ctx context.Context, name string) error {
	g, err := s.client.Group(ctx, task.GroupID{Name: name}, 0)
	if api.NotFound.Matches(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("nothing was sent: %w", err)
	}
	const fix = "Give a new name to buy new answers, such as --group 'nightly-{date}', or --reuse to take the old ones"
	if g.State == task.GroupComplete && task.Now().Sub(g.CompletedAt) > oldGroup {
		return fmt.Errorf("nothing was sent: group %q was completed at %s, over %d hours ago. %s", name, g.CompletedAt, oldGroup/time.Hour, fix)
	}
	since, err := s.stalledSince(ctx, g)
	if err != nil {
		return fmt.Errorf("nothing was sent: %w", err)
	} else if since != 0 {
		return fmt.Errorf("nothing was sent: group %q has had no answer since %s, and is held up by %s that no upstream is known to run; `gateway status` says why. %s and wait for the rest",
			name, since, count(g.Open(), "task"), fix)
	}
	return nil
}

// stalledSince returns the time of the newest answer of a group that is as good as completed, and old: all of its tasks
// were stored, none runs, and none has ended lately. It returns zero for any other group, such as that of a long run.
func (s *session) stalledSince(ctx context.Context, g api.Group) (newest task.Time, err error) {
	if g.State != task.GroupClosed || g.Open() == task.Total(g.Counts) || g.Open() > g.Counts[task.Waiting]+g.Counts[task.Unknown] {
		return 0, nil
	}
	limit := oldGroup
	for t, err := range s.client.Tasks(ctx, client.Filter{Group: g.Name}) {
		if err != nil {
			return 0, err
		} else if t.App != g.App {
			continue // an operator also sees the applications' groups of that name
		}
		if task.Now().Sub(max(t.CreatedAt, t.SettledAt)) <= oldGroup {
			return 0, nil
		}
		if newest = max(newest, t.SettledAt); task.Reason(t.Reason) == task.OverBudget {
			limit = oldGroup + 24*time.Hour // a run under a daily budget rests for most of each day
		}
	}
	if task.Now().Sub(newest) <= limit {
		return 0, nil
	}
	return newest, nil
}
