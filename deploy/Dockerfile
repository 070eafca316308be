# From the top of the tree: docker build -f deploy/Dockerfile -t waybill .
FROM debian:13-slim AS build
WORKDIR /src
COPY . .
RUN deploy/package

FROM debian:13-slim
COPY deploy/packages.sh /tmp/
COPY --from=build /src/build/waybill_*.deb /tmp/
# A fixed user id keeps a volume readable from one image to the next. curl is for health checks.
RUN groupadd --system --gid 413 waybill \
 && useradd --system --uid 413 --gid 413 --home-dir /var/lib/waybill --shell /usr/sbin/nologin waybill \
 && bash -c '. /tmp/packages.sh && install_packages curl /tmp/waybill_*.deb' \
 && rm -rf /tmp/* /var/lib/apt/lists/*
USER 413:413
WORKDIR /etc/waybill
VOLUME /var/lib/waybill
EXPOSE 8443 8080
ENTRYPOINT ["waybill"]
CMD ["serve"]
