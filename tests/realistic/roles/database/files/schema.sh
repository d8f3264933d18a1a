#!/bin/sh
echo "schema $1"
