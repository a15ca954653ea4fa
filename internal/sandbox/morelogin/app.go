package morelogin

import (
	"errors"
	"strconv"
	"time"
)

var appVersions = map[id]int{OldAppVersionID: OldAppVersionCode, AppVersionID: AppVersionCode}

func (t *Team) listApps(c *call) (any, error) {
	var in struct{ PageNum, PageSize int }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	var versions []members
	for _, version := range []id{AppVersionID, OldAppVersionID} {
		code := strconv.Itoa(appVersions[version])
		versions = append(versions, members{"id": t.long(version), "versionCode": code, "versionName": "1." + code})
	}
	app := members{"appName": "Notes", "packageName": AppPackage, "appVersionList": versions}
	return t.page(paging{in.PageNum, in.PageSize}, []members{app}), nil
}

func (t *Team) install(c *call) (any, error) {
	var in struct {
		ID, AppVersionID id
		PackageName      string
		VersionCode      int
	}
	if err := c.decode(&in, "id"); err != nil {
		return nil, err
	}
	p, err := t.phoneInUse(in.ID)
	if err != nil {
		return nil, err
	}
	version := appVersions[in.AppVersionID]
	if in.PackageName == AppPackage && (in.VersionCode == AppVersionCode || in.VersionCode == OldAppVersionCode) {
		version = in.VersionCode
	}
	switch {
	case in.AppVersionID == "" && (in.PackageName == "" || in.VersionCode == 0):
		return nil, errors.New("appVersionId, or packageName and versionCode, is required")
	case version == 0:
		return nil, refuse(33714, "no such app")
	case time.Since(p.lastInstall) < time.Second:
		return nil, refuse(33014, "too many requests")
	}
	p.lastInstall = time.Now()
	t.begin(c, p.id, func(ok bool) {
		if ok { // A failure shows nowhere.
			p.apps[AppPackage] = version
		}
	})
	return true, nil
}

func (t *Team) installedApps(c *call) (any, error) {
	var in struct{ ID id }
	if err := c.decode(&in, "id"); err != nil {
		return nil, err
	}
	p, err := t.phoneInUse(in.ID)
	if err != nil {
		return nil, err
	}
	apps := []members{{"appName": "Settings", "packageName": "com.android.settings", "versionCode": "33", "versionName": "13"}}
	for name, version := range p.apps {
		code := strconv.Itoa(version)
		apps = append(apps, members{"appName": "Notes", "packageName": name, "versionCode": code, "versionName": "1." + code})
	}
	return apps, nil
}
