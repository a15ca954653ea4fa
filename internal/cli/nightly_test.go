package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/testkit/gatewaytest"
)

func TestEachNightBuysItsOwnAnswers(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		r.stdin = "customer,prompt,note\nacme,shoes,\n"
		for night := 1; night <= 2; night++ {
			for range 2 {
				tasks := jsonLines[api.Task](r, submitRows("--group", "n-{date}", "--wait")...)
				assert.EqualValues(t, "n-"+time.Now().Format(time.DateOnly), tasks[0].Group)
			}
			assert.Contains(t, r.want(0, "group", "n-{date}", "--wait").out, "2 succeeded")
			assert.Len(t, jsonLines[api.Task](r, "list", "--group", "n-{date}", "--json"), 2)
			assert.Len(t, r.Sandbox.Ledger().Runs, 2*night)
			time.Sleep(24 * time.Hour)
		}
	})
}

func TestADailyRunRefusesAKeyThatTheVendorWouldRemember(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		const keyed = `{"input": {"idempotencyKey": "shoes", "taskType": "GEMINI", "payload": {"prompt": "shoes"}}}`
		assert.Contains(t, r.want(exitBadInput, "submit", keyed, "--group", "n-{date}").err, "idempotencyKey")
		assert.Empty(t, r.Tasks(""))
	})
}

func TestAnOldGroupIsNotPassedOffAsNew(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		r.stdin = "customer,prompt,note\nacme,shoes,\n"
		nightly := submitRows("--group", "nightly", "--wait")
		r.want(0, nightly...)
		time.Sleep(11 * time.Hour)
		r.want(0, nightly...)
		time.Sleep(2 * time.Hour)
		refused := r.want(exitError, nightly...)
		assert.Contains(t, refused.err, "over 12 hours ago")
		assert.Empty(t, refused.out)
		assert.Len(t, jsonLines[api.Task](r, append(nightly, "--reuse")...), 2)
		assert.Len(t, r.Sandbox.Ledger().Runs, 2)
	})
}

func TestAGroupThatNeverCompletesIsNotPassedOffAsNew(t *testing.T) {
	withRig(t, gatewaytest.Options{Config: gatewaytest.Querying + "    max_in_flight: 1\n"}, func(t *testing.T, r *rig) {
		nightly := []string{"submit", r.file(gatewaytest.Prompt("a", ""), gatewaytest.Prompt("b", "")), "--group", "nightly"}
		r.want(0, nightly...)
		r.Until("the first is accepted", func() bool { return len(r.Sandbox.Ledger().Runs) == 1 })
		r.want(0, "pause", "answers")
		time.Sleep(11 * time.Hour)
		r.want(0, nightly...)
		time.Sleep(2 * time.Hour)
		assert.Contains(t, r.want(exitError, nightly...).err, "held up by 1 task")
		r.want(0, append(nightly, "--reuse")...)
	})
}

func TestALongRunCanBeResumed(t *testing.T) {
	t.Run("while a task runs", func(t *testing.T) {
		withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
			run := []string{"submit", r.file(keyed("a", "a", ""), gatewaytest.Prompt("b", `"duration":"20h"`)), "--group", "long"}
			r.want(0, run...)
			time.Sleep(13 * time.Hour)
			assert.Len(t, jsonLines[api.Task](r, append(run, "--wait")...), 2)
		})
	})
	for per, code := range map[string]int{"day": 0, "month": exitError} {
		t.Run("under a budget for each "+per, func(t *testing.T) {
			config := gatewaytest.Querying + "    prices: {default: 1}\n    budgets: [{per: " + per + ", limit: 1}]\n"
			withRig(t, gatewaytest.Options{Config: config}, func(t *testing.T, r *rig) {
				run := []string{"submit", r.file(gatewaytest.Prompts(3, "")...), "--group", "long"}
				r.want(0, run...)
				time.Sleep(20 * time.Hour)
				r.want(0, run...)
				time.Sleep(20 * time.Hour)
				r.want(code, run...)
			})
		})
	}
}

func TestSkippedRowsAreAllNamedAndTheRestIsSent(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		const header = "customer,prompt,note\n"
		bad := strings.Repeat("x", 300) + ",hats,\n" + strings.Repeat("acme,#N/A,\n", 30)
		r.stdin = header + bad
		assert.Contains(t, r.want(exitBadInput, submitRows("--skip-bad-rows")...).err, "every row has a mistake")

		r.stdin += "acme,shoes,\n"
		assert.Contains(t, r.want(exitSkippedRows, submitRows("--skip-bad-rows", "--dry-run")...).out, "2 tasks without mistakes: 2 new")
		require.Empty(t, r.Tasks(""))
		sent := r.want(exitSkippedRows, submitRows("--skip-bad-rows", "--group", "dec", "--wait")...)
		assert.Len(t, decodeLines[api.Task](t, sent.out), 2)
		for row := 2; row <= 32; row++ {
			assert.Equal(t, 1, strings.Count(sent.err, fmt.Sprintf("row %d:", row)), row)
		}

		r.stdin = header + "acme,mended,\nacme,shoes,\n"
		again := submitRows("--skip-bad-rows", "--group", "dec", "--wait")
		assert.Contains(t, r.want(exitSkippedRows, again...).err, "gateway group dec --open")
		r.want(0, "group", "dec", "--open")
		assert.Contains(t, r.want(0, again...).err, "name a new group")
		assert.Len(t, r.Sandbox.Ledger().Runs, 4, "only the mended row is bought")
		assert.Contains(t, r.want(0, "group", "dec", "--wait").out, "4 succeeded")
		assert.Contains(t, r.want(0, submitRows("--run", "dec", "--dry-run")...).out, "0 new", "a group is the run of its name")
	})
}

func TestTheAdviceOnSkippedRowsHoldsOnTheNextDay(t *testing.T) {
	for _, naming := range [][]string{nil, {"--group", "n-{date}"}, {"--run", "n-{date}"}, {"--anew"}, {"--anew", "--group", "n-{date}"}} {
		t.Run(strings.Join(naming, " "), func(t *testing.T) {
			withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
				r.stdin = "customer,prompt,note\nacme,shoes,\nacme,#N/A,\n"
				said := r.want(exitSkippedRows, submitRows(append(naming, "--skip-bad-rows", "--wait")...)...).err
				advice := regexp.MustCompile("To add the rows.*").FindString(said)
				require.NotEmpty(t, advice, said)
				time.Sleep(24 * time.Hour)

				if open := regexp.MustCompile(`gateway group (\S+) --open`).FindStringSubmatch(advice); open != nil {
					r.want(0, "group", open[1], "--open")
				}
				again := submitRows("--wait")
				for _, flag := range regexp.MustCompile(`(--group|--run) ([\w-]+)`).FindAllStringSubmatch(advice, -1) {
					again = append(again, flag[1:]...)
				}
				r.stdin = strings.Replace(r.stdin, "#N/A", "hats", 1)
				r.want(0, again...)
				assert.Len(t, r.Sandbox.Ledger().Runs, 4, "two for each row")
			})
		})
	}
}

func TestAMistypedDateIsRefused(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		for _, flag := range []string{"--run", "--group"} {
			for _, name := range []string{"n-{data}", "n-{Date}", "n-{date", "n-{{ date }}", "{date}-{time}"} {
				assert.Contains(t, r.want(exitBadInput, "submit", gatewaytest.Prompt("a", ""), flag, name).err, "only {date}")
			}
		}
		for _, args := range [][]string{{gatewaytest.Prompt("a", ""), "--key", "k-{date}"}, {keyed("a", "a", `,"group":"n-{date}"`)}} {
			assert.Contains(t, r.want(exitBadInput, append([]string{"submit"}, args...)...).err, "only in --run and --group")
		}
		assert.Empty(t, r.Tasks(""))
	})
}

func TestAFilterByAGroupThatDoesNotExistFails(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		r.stdin = "customer,prompt,note\nacme,shoes,\n"
		r.want(0, submitRows("--group", "n-{date}", "--wait")...)
		commands := [][]string{{"list"}, {"list", "--csv"}, {"list", "--json"}, {"cost"}, {"cost", "--csv"}, {"cancel"}, {"retry"}, {"poll"}, {"erase", "--yes"}}
		for _, command := range commands {
			r.want(0, append(command, "--group", "n-{date}", "--state", "failed")...)
		}
		time.Sleep(24 * time.Hour)
		for _, command := range commands {
			refused := r.want(exitError, append(command, "--group", "n-{date}")...)
			assert.Contains(t, refused.err, "there is no group")
			assert.Empty(t, refused.out)
		}
	})
}

func TestAColumnThatNoTaskHasIsNamed(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		r.want(0, "submit", r.file(gatewaytest.Prompt("a", "")), "--wait")
		noted := r.want(0, "list", "--columns", "result.text,result.txt").err
		assert.Contains(t, noted, `"result.txt"`)
		assert.NotContains(t, noted, `"result.text"`)
		assert.Empty(t, r.want(0, "list", "--csv").err)
	})
}

func TestSkippingTakesFollowersAlongAndHidesNoBrokenFile(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		cutShort := r.file(keyed("a", "a", ""), `{"input": {`)
		r.want(exitBadInput, "submit", cutShort, "--skip-bad-rows")
		require.Empty(t, r.Tasks(""))

		chain := r.file(keyed("a", "a", `,"priority":999`), keyed("b", "b", `,"after":"a"`), keyed("c", "c", ""))
		assert.Contains(t, r.want(exitSkippedRows, "submit", chain, "--skip-bad-rows").err, `line 2: it comes after "a"`)
		assert.Len(t, r.Tasks(""), 1)
	})
}

func TestTypedCells(t *testing.T) {
	fill := func(slot, cell string) (string, error) {
		parsed, err := parseTemplate([]byte(`["{{` + slot + `}}"]`))
		require.NoError(t, err)
		request, err := parsed.fill([]string{cell})
		return string(request), err
	}
	for _, c := range [][3]string{
		{"n:number", "12345678901234567890", "12345678901234567890"}, {"n : Number", "-.5", "-0.5"}, {"n:number", "+1.2E+03", "1200"},
		{"n:number", "1.125", "1.125"}, {"n:number?", "", "null"}, {"n?:boolean", "", "null"},
		{"n:number", "5.0", "5"}, {"n:boolean", "TRUE", "true"}, {"n:boolean", "no", "false"}, {"time:utc", "1", `"1"`},
	} {
		got, err := fill(c[0], c[1])
		require.NoError(t, err, c)
		assert.Equal(t, "["+c[2]+"]", got)
	}
	for _, cell := range []string{"", "1,5", "1,000", "007", "5%", "NaN", "-", "e5", `1, "x"`} {
		_, err := fill("n:number", cell)
		require.ErrorContains(t, err, `column "n"`, cell)
	}
	_, err := fill("n:boolean", "maybe")
	require.ErrorContains(t, err, "no boolean")
	for _, text := range []string{`["a {{n:number}}"]`, `["\"{{n:number}}"]`, `["{{n:number}}s"]`, `{"{{n:number}}" : 1}`} {
		_, err := parseTemplate([]byte(text))
		require.ErrorContains(t, err, "must be all of a value", text)
	}
}

func TestATypedCellThatItsMemberRefusesIsAMistakeOfItsRow(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		r.stdin = "prompt,rank\nshoes,7\nhats,1.5\n"
		sent := r.want(exitSkippedRows, "submit", "-", "--skip-bad-rows", "--json", "-t", `{"priority": "{{rank:number}}", "input": `+input("{{prompt}}", "")+`}`)
		assert.Contains(t, sent.err, `row 3: column "rank"`)
		assert.EqualValues(t, 7, decodeLines[api.Task](t, sent.out)[0].Priority)

		r.stdin = "prompt;budget\nshoes;1.200\n"
		assert.Contains(t, r.want(exitBadInput, "submit", "-", "-t", `{"input": {"p": "{{prompt}}", "b": "{{budget:number}}"}}`).err, "may separate thousands")
	})
}
