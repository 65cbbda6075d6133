@echo off
rem Called by run.cmd and test.cmd. Sets OUTCROP_PYTHON to a command for Python 3.11 or newer.
rem Each candidate is run, because `python` may be the Microsoft Store's stub, which only fails.
set OUTCROP_PYTHON=
if defined PYTHON goto named

set OUTCROP_PYTHON="%~dp0..\.venv\Scripts\python.exe"
call :check
if not defined OUTCROP_PYTHON set OUTCROP_PYTHON=python& call :check
if not defined OUTCROP_PYTHON set OUTCROP_PYTHON=py -3& call :check
if defined OUTCROP_PYTHON exit /b 0

for %%P in (uv.exe) do if "%%~$PATH:P"=="" goto missing
echo Asking uv for Python 3.13, which it downloads if necessary 1>&2
set OUTCROP_PYTHON=uv run --no-project --python 3.13 python
exit /b 0

:named
set OUTCROP_PYTHON="%PYTHON:"=%"
call :check
if defined OUTCROP_PYTHON exit /b 0

:missing
echo outcrop: Python 3.11 or newer is needed. Install it or uv, or set PYTHON to its path. 1>&2
exit /b 1

:check
rem Clears OUTCROP_PYTHON unless it works. Only a suitable Python exits with 11.
call :run
if not "%ERRORLEVEL%"=="11" set OUTCROP_PYTHON=
exit /b 0

:run
rem A subroutine of its own, because `python` may be a batch file, which would not return here.
%OUTCROP_PYTHON% -c "import sys; sys.exit(min(sys.version_info[1], 11))" <nul >nul 2>&1
exit /b %ERRORLEVEL%
