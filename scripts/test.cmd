@echo off
rem Set up what is missing, then run pytest with these arguments.
setlocal DisableDelayedExpansion
call "%~dp0find_python.cmd"
if not defined OUTCROP_PYTHON exit /b 1
%OUTCROP_PYTHON% "%~dp0bootstrap.py" test %*
exit /b %ERRORLEVEL%
