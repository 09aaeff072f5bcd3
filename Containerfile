# An image with urxe, for a user without privileges. The context is the directory with the .deb:
#
#   tools/package
#   podman build --file Containerfile --tag urxe packages
#
# BASE is an image of Debian 11, Ubuntu 20.04 or a later release.
ARG BASE=debian:12
FROM ${BASE}

COPY urxe_*.deb /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      /tmp/urxe_*.deb ibverbs-utils rdmacm-utils \
 && rm -rf /tmp/urxe_*.deb /var/lib/apt/lists/* \
 && useradd --uid 1000 --non-unique --create-home urxe

USER 1000
WORKDIR /home/urxe
CMD ["urxe", "demo"]
