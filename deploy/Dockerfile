# From the repository's root: docker build -f deploy/Dockerfile -t sett .

FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /sett ./cmd/sett && mkdir -p -m 0700 /empty/data

FROM scratch
COPY --from=build /sett /usr/local/bin/sett
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty/ /
USER 65532:65532
ENV PATH=/usr/local/bin SETT_DATA=/data SETT_AMQP=:5672 SETT_HTTP=:15672
VOLUME /data
EXPOSE 5672 15672
ENTRYPOINT ["sett"]
# The broker exits with a usage error unless SETT_ADMIN_PASSWORD is set.
CMD ["serve", "--admin-user", "admin"]
