#!/bin/bash
source tests/programs/harness.sh
source tests/conform/providers.sh

check_each_provider conforms
