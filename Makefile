# Needs only Go and make.

BUILD := CGO_ENABLED=0 go build -trimpath
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
# The latest release.
OLD_REVISION ?= d196329

.PHONY: build run cluster test soak soak-kills soak-faults upgrade-test generate lint bench profile dist clean

build:
	$(BUILD) -o bin/sett ./cmd/sett

# Flags go in ARGS: make run ARGS='--data /tmp/sett'
run: build
	exec bin/sett serve $(ARGS)

# Three nodes on this machine, until Ctrl-C.
cluster: build
	exec deploy/local-cluster.sh $(ARGS)

# In e2e the broker is another process, so the race detector would only slow its clients down.
# It also hides the allocation tests of core/routing. .ci/run vets everything once.
# The offline repair tests checksum many files on one goroutine, which it makes several times slower.
OFFLINE_TESTS := TestRepairNamesAllThatIsLost|TestRepairInterruptedAtAnyStep
test:
	go test -vet=off -race -skip '$(OFFLINE_TESTS)' $$(go list ./... | grep -v /e2e)
	go test -vet=off -run '$(OFFLINE_TESTS)' ./storage
	go test -vet=off ./e2e/... ./core/routing
	@{ command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null || \
		echo 'The browser tests were skipped: chromium is not on the PATH.'

# The power cuts need root. Another seed goes in ARGS: make soak ARGS='-seed 7'
soak: soak-kills soak-faults upgrade-test

soak-kills:
	go test -v -count 1 -timeout 2h ./e2e/fault -kills 300 -cuts 30 -rounds 135 -cluster-timeout 500ms $(ARGS)

# I/O errors, flipped bits, hung disks, clock steps and backups. Rounds mostly wait, so four run at once.
soak-faults:
	go test -v -count 1 -timeout 2h ./e2e/fault -run InjectedFaults -parallel 4 -faults 300 -failover-limit 10s $(ARGS)

# A rolling upgrade from the git revision OLD_REVISION.
upgrade-test:
	rm -rf bin/old
	mkdir -p bin/old/_source
	git archive $(OLD_REVISION) | tar -x -C bin/old/_source
	cd bin/old/_source && go build -pgo=off -buildvcs=false -o ../sett ./cmd/sett
	rm -rf bin/old/_source
	go test -v -count 1 -timeout 30m ./e2e/fault -run RollingUpgrade -old-binary $(CURDIR)/bin/old/sett $(ARGS)

generate:
	go generate ./...

lint:
	$(GOLANGCI_LINT) run ./...

bench:
	go test -p 1 -run '^$$' -bench . -benchmem ./...

profile: build
	cmd/sett/profile.sh

dist: $(PLATFORMS:%=dist/sett-%.tar.gz)

dist/sett-%.tar.gz: FORCE
	rm -rf dist/sett-$*
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(BUILD) -ldflags '-s -w' -o dist/sett-$*/sett ./cmd/sett
	cp -R LICENSE $(wildcard README.md deploy/sett.service) dist/sett-$*
	tar -C dist -czf $@ sett-$*
	rm -rf dist/sett-$*

clean:
	rm -rf bin dist

FORCE:
