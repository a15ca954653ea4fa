package morelogin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

func TestCheckNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ operation, input, want string }{
		{"", `{}`, "operation is required"},
		{"phone.reboot", `{}`, `unknown operation "phone.reboot"`},
		{"browser.start", `{"id": 1}`, "input.envId is required"},
		{"browser.stop", `{"envId": 1, "force": "yes"}`, "input.force must be true or false"},
		{"phone.power_on", `{"id": 1.7e15}`, "input.id must be a positive whole number"},
		{"phone.power_off", `[]`, "input must be a JSON object"},
		{"phone.upload", `{"id": 1, "uploadDest": "/sdcard"}`, "input.fileName is required, or else url"},
		{"phone.upload", `{"id": 1, "uploadDest": "/sdcard", "url": "clip.mp4"}`, "input.url must be an http or https URL"},
		{"phone.download", `{"id": 1}`, "input.filePath is required"},
		{"app.install", `{"id": 1, "packageName": "p"}`, "input.versionCode is required"},
		{"rpa.once", `{"cloudPhoneId": 1, "scheduleName": "n", "templateId": 1, "templateParameter": {}}`, "input.templateParameter must be JSON inside a string"},
		{"rpa.schedule", `{"cloudPhoneConfigs": [{"cloudPhoneId": 1, "triggerTime": "noon"}]}`, "input.cloudPhoneConfigs[0].triggerTime must be a UTC time"},
		{"live.start", `{"phoneId": 1}`, "input.fileId is required"},
		{"live.stop", `{"id": 1}`, "input.phoneId is required"},
		{"storage.upload", `{"fileNames": ["a"]}`, "input.fileNames does not apply"},
	} {
		_, err := new(Upstream).Check(task.Request{Operation: c.operation, Input: []byte(c.input)})
		assert.ErrorContains(t, err, c.want)
	}
}

func TestCheckAsksForAnIDOnlyWhereMoreLoginGivesOne(t *testing.T) {
	input := []byte(`{"id": 1}`)
	_, err := new(Upstream).Check(task.Request{Operation: "phone.download", Input: input, Track: true})
	assert.ErrorContains(t, err, "upstream_id is required to track phone.download: it is the downId")
	_, err = new(Upstream).Check(task.Request{Operation: "phone.power_on", Input: input, UpstreamID: "1"})
	assert.ErrorContains(t, err, "upstream_id does not apply")
}

func TestOpenNamesTheSettingAtFault(t *testing.T) {
	for _, c := range []struct {
		profile string
		account upstream.Account
		want    string
	}{
		{OpenAPI, upstream.Account{ClientID: "1"}, "client_secret is required"},
		{OpenAPI, upstream.Account{APIKey: "k"}, "api_key does not apply"},
		{LocalAPI, upstream.Account{ClientID: "1"}, "client_id and client_secret do not apply"},
		{LocalAPI, upstream.Account{WebhookSecrets: []string{"s"}}, "use webhook_token"},
		{LocalAPI, upstream.Account{BaseURL: "http://desktop.test/api/"}, "must not end in /api"},
	} {
		_, err := Open(c.profile, c.account)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestRedactKeepsAllElse(t *testing.T) {
	row := `{"id":1990000000000000123,"adbInfo":{"command":"adb p"},"list":[{"proxyPassword":"p","name":"é"}],"token":null}`
	require.Equal(t,
		`{"id":1990000000000000123,"adbInfo":"[redacted]","list":[{"proxyPassword":"[redacted]","name":"é"}],"token":null}`,
		string(redact(gjson.Parse(row))))
}
